//! A program that uses MPI itself.
#![cfg(feature = "system")]

use std::{env, process::Command};
use trefoil_mpi::Mpi;
use trefoil_runtime::Spec;

#[test]
fn nobody_waits_for_a_rank_that_has_finalised_mpi() {
    const IS_RANK: &str = "TREFOIL_TEST_IS_RANK";
    if env::var_os(IS_RANK).is_none() {
        let mut command = Command::new("mpiexec");
        command.args(["-n", "2"]).arg(env::current_exe().unwrap());
        let output = command.env(IS_RANK, "1").env("MPIEXEC_TIMEOUT", "60").output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        return assert!(output.status.success() && text.matches("1 passed").count() == 2, "{text}");
    }
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Serialized).unwrap();
    let mail = trefoil_mpi::join().unwrap();
    let open = || Mpi::open(&Spec::parse("mpi").unwrap(), mail.clone(), |_, _| unreachable!()).err().unwrap();
    if mpi::traits::Communicator::rank(&universe.world()) == 0 {
        assert!(open().to_string().contains("rank 1 has ended"));
    }
    drop(universe);
    assert!(open().to_string().contains("has ended"));
}
