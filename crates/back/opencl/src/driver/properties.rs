//! What a device says of itself, and what follows from that.

use super::{api::Answer, floats::Floats};
use crate::writer::{Dialect, Needs};
use trefoil_ir::{Error, Result, ThreadOp};
use trefoil_runtime::Shape;

const PLATFORM_VERSION: u32 = 0x0901;
const PLATFORM_NAME: u32 = 0x0902;
const TYPE: u32 = 0x1000;
const MAX_COMPUTE_UNITS: u32 = 0x1002;
const MAX_WORK_GROUP_SIZE: u32 = 0x1004;
const MAX_WORK_ITEM_SIZES: u32 = 0x1005;
const MAX_MEM_ALLOC_SIZE: u32 = 0x1010;
const MAX_PARAMETER_SIZE: u32 = 0x1017;
const SINGLE_FP_CONFIG: u32 = 0x101b;
const GLOBAL_MEM_SIZE: u32 = 0x101f;
const LOCAL_MEM_SIZE: u32 = 0x1023;
const ENDIAN_LITTLE: u32 = 0x1026;
const AVAILABLE: u32 = 0x1027;
const COMPILER_AVAILABLE: u32 = 0x1028;
const NAME: u32 = 0x102b;
const DRIVER_VERSION: u32 = 0x102d;
const PROFILE: u32 = 0x102e;
const EXTENSIONS: u32 = 0x1030;
const HOST_UNIFIED_MEMORY: u32 = 0x1035;
const OPENCL_C_VERSION: u32 = 0x103d;
const COMPUTE_CAPABILITY_MAJOR_NV: u32 = 0x4000;

const TYPE_CPU: u64 = 1 << 1;
const TYPE_GPU: u64 = 1 << 2;
const FP_DENORM: u64 = 1 << 0;
const FP_CORRECTLY_ROUNDED_DIVIDE_SQRT: u64 = 1 << 7;

const POCL: &str = "Portable Computing Language";

/// Local memory for exchanges, for padding and for the driver itself.
const RESERVED_LOCAL_BYTES: u64 = 4 << 10;
/// An array is a buffer and an offset.
const PARAMETER_BYTES: u64 = 16;

/// In the order in which devices are numbered.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    DiscreteGpu,
    IntegratedGpu,
    Other,
    Cpu,
}

pub struct Properties {
    pub name: String,
    /// The platform and the driver, with their versions.
    pub software: [String; 3],
    pub kind: Kind,
    pub dialect: Dialect,
    pub shape: Shape,
    pub memory_bytes: u64,
    pub max_block_bytes: u64,
    pub local_bytes: u64,
    pub floats: Floats,
    has_wide_atomics: bool,
}

impl Properties {
    /// Gives nothing for a device that cannot run any kernel.
    pub fn read(platform: impl Fn(u32) -> Answer, device: impl Fn(u32) -> Answer) -> Option<Self> {
        let number = |key| device(key).number();
        let extensions = device(EXTENSIONS).text();
        let has = |extension| extensions.split_whitespace().any(|name| name == extension);
        let is_usable = [AVAILABLE, COMPILER_AVAILABLE, ENDIAN_LITTLE].iter().all(|&key| number(key) != 0)
            && device(PROFILE).text() == "FULL_PROFILE"
            && device(OPENCL_C_VERSION).text().as_str() >= "OpenCL C 1.2";
        if !is_usable {
            return None;
        }

        let kind = match number(TYPE) {
            ty if ty & TYPE_CPU != 0 => Kind::Cpu,
            ty if ty & TYPE_GPU == 0 => Kind::Other,
            _ if number(HOST_UNIFIED_MEMORY) != 0 => Kind::IntegratedGpu,
            _ => Kind::DiscreteGpu,
        };
        let platform_name = platform(PLATFORM_NAME).text();
        let is_nvidia = platform_name.starts_with("NVIDIA");
        let takes_ptx = is_nvidia && number(COMPUTE_CAPABILITY_MAJOR_NV) >= 7;

        // A kernel that demands its group's size gets the registers to fit, and all GPUs have enough for 256.
        let most_threads = number(MAX_WORK_GROUP_SIZE).min(number(MAX_WORK_ITEM_SIZES)).min(256) as u32;
        let has_groups = kind != Kind::Cpu && most_threads >= ThreadOp::WARP;
        let local_bytes = number(LOCAL_MEM_SIZE);
        let typical = Shape::TYPICAL_GPU;
        let shape = Shape {
            group_threads: if has_groups { 1 << most_threads.ilog2() } else { 1 },
            units: number(MAX_COMPUTE_UNITS).max(1) as u32,
            unit_threads: if has_groups { typical.unit_threads } else { 1 },
            shared_bytes: local_bytes.saturating_sub(RESERVED_LOCAL_BYTES).min(typical.shared_bytes.into())
                as u32,
            parameters: (number(MAX_PARAMETER_SIZE).min(4096) / PARAMETER_BYTES) as u32,
            launch_iterations: if has_groups { typical.launch_iterations } else { 1 << 24 },
            approximates: is_nvidia,
        };
        Some(Self {
            name: device(NAME).text(),
            software: [platform_name, device(DRIVER_VERSION).text(), platform(PLATFORM_VERSION).text()],
            kind,
            dialect: if takes_ptx { Dialect::Nvidia } else { Dialect::Portable },
            shape,
            memory_bytes: number(GLOBAL_MEM_SIZE),
            max_block_bytes: number(MAX_MEM_ALLOC_SIZE),
            local_bytes,
            floats: Floats {
                doubles: has("cl_khr_fp64"),
                subnormals: number(SINGLE_FP_CONFIG) & FP_DENORM != 0,
                rounded_division: number(SINGLE_FP_CONFIG) & FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
            },
            has_wide_atomics: has("cl_khr_int64_base_atomics") && has("cl_khr_int64_extended_atomics"),
        })
    }

    pub fn describe(&self) -> String {
        let [platform, version, _] = &self.software;
        format!("{}, {} MiB, {platform} {version}", self.name, self.memory_bytes >> 20)
    }

    /// Whether binaries are worth keeping. PoCL has a cache of its own, and compiles a kernel once more
    /// when it is asked for the binary.
    pub fn gains_by_binaries(&self) -> bool {
        self.software[0] != POCL
    }

    /// Whether it is the driver for processors that [`pocl`](super::pocl) knows.
    pub fn is_pocl_3_1(&self) -> bool {
        let [platform, version, _] = &self.software;
        self.kind == Kind::Cpu
            && platform == POCL
            && version.split(|c: char| !c.is_ascii_digit()).take(2).eq(["3", "1"])
    }

    /// Refuses a kernel, adapted to `floats`, whose results would still not be the IR's.
    pub fn check(&self, floats: Floats, needs: &Needs) -> Result<()> {
        let features = [
            (
                &needs.doubles,
                floats.doubles,
                "f64 (cl_khr_fp64) for atomic updates",
                "use f32, or another device",
            ),
            (&needs.wide_atomics, self.has_wide_atomics, "64-bit atomics", "use another device"),
            (
                &needs.subnormals,
                floats.subnormals,
                "subnormal f32 numbers for atomic updates",
                "use `math=fast`, or another device",
            ),
        ];
        features.iter().try_for_each(|&(need, is_there, feature, help)| match need {
            Some(loc) if !is_there => {
                Err(Error::unsupported(loc, format!("the OpenCL device {} lacks {feature}", self.name), help))
            }
            _ => Ok(()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use trefoil_ir::{Binary, Builder, Loc, Module, Op, Scalar};
    use trefoil_runtime::Kernel;

    /// A GPU with none of the optional features, apart from these answers.
    fn gpu(platform: &str, answers: &[(u32, u64)]) -> Option<Properties> {
        let device = |key| match (key, answers.iter().find(|answer| answer.0 == key)) {
            (_, Some(&(_, number))) => Answer::from(&number.to_ne_bytes()[..]),
            (PROFILE, _) => b"FULL_PROFILE\0"[..].into(),
            (OPENCL_C_VERSION, _) => b"OpenCL C 1.2 \0"[..].into(),
            (AVAILABLE | COMPILER_AVAILABLE | ENDIAN_LITTLE, _) => Answer::from(&1u32.to_ne_bytes()[..]),
            (TYPE, _) => Answer::from(&TYPE_GPU.to_ne_bytes()[..]),
            (MAX_WORK_GROUP_SIZE | MAX_WORK_ITEM_SIZES, _) => Answer::from(&1024u64.to_ne_bytes()[..]),
            _ => b""[..].into(),
        };
        Properties::read(|_| platform.as_bytes().into(), device)
    }

    #[test]
    fn the_shape_and_the_dialect_follow_the_device() {
        let threads = |answers| gpu("Some", answers).unwrap().shape.group_threads;
        assert_eq!(threads(&[]), 256);
        assert_eq!(threads(&[(MAX_WORK_GROUP_SIZE, 192)]), 128);
        assert_eq!(threads(&[(MAX_WORK_ITEM_SIZES, 16)]), 1);
        assert_eq!(threads(&[(TYPE, TYPE_CPU)]), 1);
        assert!(gpu("Some", &[(COMPILER_AVAILABLE, 0)]).is_none());

        let dialect =
            |platform, major| gpu(platform, &[(COMPUTE_CAPABILITY_MAJOR_NV, major)]).unwrap().dialect;
        assert_eq!(dialect("NVIDIA CUDA", 9), Dialect::Nvidia);
        assert_eq!(dialect("NVIDIA CUDA", 6), Dialect::Portable);
        assert_eq!(dialect("Portable Computing Language", 9), Dialect::Portable);
    }

    #[test]
    fn only_atomic_updates_are_refused_for_a_missing_feature() {
        let refusal = |single_config, op: Op, ty: Scalar, fast| {
            let mut b = Builder::new("kernel", Loc::default());
            let (array, index, x) =
                (b.param(trefoil_ir::Type::Array(ty), true), b.literal(0u64), b.param(ty, false));
            b.fast = fast;
            let operands = if op.is_access() { vec![array, index, x] } else { vec![x, x] };
            if let Some(&result) = b.push(op, &operands, &[]).first() {
                b.store(array, index, result);
            }
            let mut module = Module::default();
            module.functions.push(b.finish(&[]));
            let device = gpu("Some", &[(SINGLE_FP_CONFIG, single_config)]).unwrap();
            let needs = Needs::of(&[device.floats.adapt(&Kernel { module, threads: 1 }).into_owned()]);
            assert!(needs.rounded_division.is_none());
            device.check(device.floats, &needs).err().map(|error| error.to_string())
        };
        let (divide, add) = (|| Op::Binary(Binary::Div), || Op::Accumulate(Binary::Add));
        assert!(refusal(0, add(), Scalar::F64, true).unwrap().contains("lacks f64"));
        assert!(refusal(0, add(), Scalar::I64, true).unwrap().contains("lacks 64-bit atomics"));
        assert!(refusal(0, add(), Scalar::F32, false).unwrap().contains("lacks subnormal"));
        assert_eq!(refusal(FP_DENORM, divide(), Scalar::F32, false), None);
        assert_eq!(refusal(0, divide(), Scalar::F64, false), None);
        assert_eq!(refusal(FP_DENORM, add(), Scalar::F32, false), None);
        assert_eq!(refusal(0, divide(), Scalar::F32, true), None);
        assert_eq!(refusal(0, add(), Scalar::I32, false), None);
    }
}
