//! The workloads on `mpi` give all the bits of one device.

use crate::{
    bench::Bench,
    workloads::{Size, WORKLOADS, Workload},
};
use std::sync::{Arc, Mutex};
use trefoil_conformance::{in_jobs, open_device};
use trefoil_ir::Result;
use trefoil_runtime::{Argument, ArrayRef, Device, DeviceState, Memory, Program, Results};

/// Keeps what each call leaves in the arrays that it may write.
struct Witness(Arc<dyn Device>, Mutex<Vec<Vec<u8>>>);

impl Device for Witness {
    fn state(&self) -> &DeviceState {
        self.0.state()
    }

    fn allocate(&self, bytes: u64) -> Result<Memory> {
        self.0.allocate(bytes)
    }

    fn run(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        let results = self.0.run(program, arguments)?;
        for argument in arguments {
            if let Argument::Array(array) = argument
                && array.is_mutable()
            {
                let mut bytes = vec![0; array.size()];
                ArrayRef::host_mut(&mut bytes).copy_plainly(array)?;
                self.1.lock().unwrap().push(bytes);
            }
        }
        Ok(results)
    }
}

fn outputs(workload: &Workload, device: Arc<dyn Device>) -> Vec<Vec<u8>> {
    let witness = Arc::new(Witness(device, Mutex::default()));
    workload
        .run(&mut Bench::new(trefoil::Device::__from_back_end(witness.clone()), false), Size::Sim)
        .unwrap();
    std::mem::take(&mut witness.1.lock().unwrap())
}

#[test]
fn each_workload_gives_the_bits_of_one_device() {
    in_jobs(&[1, 2, 3, 4], "mpi", |ranks| {
        let one = open_device("cpu,threads=1").unwrap();
        for workload in WORKLOADS {
            let expected = outputs(workload, one.clone());
            assert!(
                !expected.is_empty() && outputs(workload, ranks.clone()) == expected,
                "{} differs",
                workload.name
            );
        }
    });
}
