//! To and from the `ndarray` crate.

use crate::interp;
use ndarray::{arr0, array, s};
use trefoil::Array;

#[test]
fn views_keep_their_shape_and_order_whatever_their_strides() {
    let grid = array![[1, 2, 3], [4, 5, 6]];
    for view in [grid.view(), grid.t(), grid.slice(s![..;-1, ..;2]), grid.slice(s![..0, ..])] {
        assert_eq!((Array::from_ndarray(&view) * 2).to_ndarray(&interp()).unwrap(), (&view * 2).into_dyn());
    }
    assert_eq!(Array::from_ndarray(&arr0(true)).to_ndarray(&interp()).unwrap(), arr0(true).into_dyn());
}
