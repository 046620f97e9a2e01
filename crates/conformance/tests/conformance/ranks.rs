//! The `mpi` device, with threads for ranks. The interpreter on each would notice an access outside its windows.

use crate::{files, random::assert_agree};
use trefoil_conformance::{Target, TestFile};

#[test]
fn the_test_files_pass() {
    let (targets, mut report) = (&mut [Target::open("mpi~3,threads=1").unwrap()], String::new());
    for (name, text) in files::all() {
        println!("{name}");
        report.extend(TestFile::read(&name, &text).unwrap().check(targets).err());
    }
    assert!(report.is_empty(), "\n{report}");
}

#[test]
fn ranks_agree_with_interp() {
    assert_agree(300, &[], ["mpi~2,each=interp", "mpi~5,each=interp"].map(String::from));
    assert_agree(50, &[], ["mpi~3,threads=2".into()]);
}
