//! Device strings, as users write them.

use trefoil_devices::{list, open};
use trefoil_ir::Error;

fn refusal(name: &str) -> Error {
    open(name).err().unwrap_or_else(|| panic!("`{name}` opened"))
}

#[test]
fn good_strings_open_what_they_name() {
    for (name, opened) in [
        ("interp,math=fast", "interp,math=fast"),
        (" CPU:0, Threads=3 ,isa=neon\r\n", "cpu:0,threads=3,isa=neon"),
        ("auto,policy=peak,among=cpu,memory=1GiB", "cpu,memory=1gib"),
        ("auto, among = cuda:9 + CPU", "auto,among=cuda:9 + cpu"),
    ] {
        assert_eq!(open(name).unwrap().state().name(), opened);
    }
}

#[test]
fn bad_strings_are_refused_with_the_place_and_the_choices() {
    for (name, expected) in [
        ("gpu", "column 1: there is no kind of device `gpu`; use `interp`, `cpu`,"),
        ("cpu:1", "column 5: there is only one `cpu`"),
        ("cpu,thread=2", "column 5: `cpu` has no key `thread`; use `threads`,"),
        ("cpu,threads=0", "column 13: `threads` cannot be `0`; use a whole number from 1 to 1024"),
        ("cpu,threads=", "`threads` has no value"),
        ("cpu,isa=avx", "use `avx512`, `avx2`, `sse2` or `neon`"),
        ("cpu,math=loose", "use `exact` or `fast`"),
        ("cpu,memory=lots", "such as `1GiB`"),
        ("interp,threads=2", "`interp` has no key `threads`"),
        ("cuda,threads=2", "column 6: `cuda` has no key `threads`; use `batch`, `math` or `memory`"),
        ("opencl:1,math=loose", "use `exact` or `fast`"),
        ("auto,policy=best", "use `end-to-end`, `peak` or `latency`"),
        ("auto,among=cpu+", "`among` cannot be `cpu+`"),
        ("auto,among=cpu+auto", "`among` cannot be `cpu+auto`"),
        ("auto,threads=2", "`auto` has no key `threads`"),
        (&"cpu".repeat(1000), "over the limit of 1024"),
    ] {
        let error = refusal(name);
        assert!(matches!(&error, Error::Invalid { message, .. } if message.contains(expected)), "{error}");
    }
}

#[test]
fn no_device_stands_in_for_one_that_is_missing() {
    for name in [
        "cuda:99",
        "opencl:99",
        "fpga,platform=zcu102,path=/nowhere",
        "simd,platform=zcu102,path=/nowhere",
        "mpi,each=cuda:99",
        "auto,among=cuda:99",
    ] {
        assert!(matches!(refusal(name), Error::Unavailable(_)), "{name}");
    }
}

#[test]
fn the_list_says_what_is_here_and_why_the_rest_is_not() {
    let listings = list();
    let status = |kind| listings.iter().find(|listing| listing.kind == kind).unwrap().status.as_ref();
    assert!(status("cpu").unwrap().contains("LLVM"));
    assert_eq!(status("simd").is_ok(), status("fpga").is_ok());
    for kind in ["cuda", "opencl"] {
        let Ok(lines) = status(kind) else {
            assert_eq!(status(kind), Err(&refusal(kind)));
            continue;
        };
        for (index, line) in lines.lines().enumerate() {
            assert_eq!(open(&format!("{kind}:{index}")).unwrap().describe().unwrap(), line);
        }
        assert!(matches!(refusal(&format!("{kind}:{}", lines.lines().count())), Error::Unavailable(_)));
    }
}

#[test]
fn a_place_that_is_not_here_is_refused() {
    for (name, complaint) in [
        ("cpu,node=4096", "a node with cores for this process"),
        ("cpu,cores=0-60000", "numbers and ranges joined by `+`"),
        ("cpu,cores=1-0", "numbers and ranges joined by `+`"),
        ("mpi,each=mpi", "but not `auto` or `mpi`"),
    ] {
        let error = refusal(name).to_string();
        assert!(error.contains(complaint), "{error}");
    }
}
