//! What a device string asks of `auto`.

use super::{Auto, Candidate, Policy};
use crate::{KINDS, gpu::BackEnd, open_spec};
use std::{env, fs, path::Path, sync::Arc};
use trefoil_ir::{Error, Result};
use trefoil_runtime::{Device, DeviceState, DiskCache, Spec};

const VARIABLE: &str = "TREFOIL_DEVICE";
const POLICIES: [(&str, Policy); 3] =
    [("end-to-end", Policy::EndToEnd), ("peak", Policy::Peak), ("latency", Policy::Latency)];
const OWN_KEYS: [&str; 2] = ["policy", "among"];

/// The user's choice of device if `spec` is a bare `auto`, and otherwise `spec`.
pub fn replace(spec: Spec) -> Result<Spec> {
    let chosen = env::var_os(VARIABLE).unwrap_or_default();
    let chosen = chosen.to_string_lossy();
    if spec.kind() == "auto" && spec.is_bare() && !chosen.trim().is_empty() {
        Spec::parse_from(VARIABLE, &chosen)
    } else {
        Ok(spec)
    }
}

/// Where there is only one device to choose from, this opens that.
pub fn open(spec: &Spec) -> Result<Arc<dyn Device>> {
    spec.allow_one_device()?;
    let state = DeviceState::new(spec, &OWN_KEYS)?;
    let policy = spec.choice("policy", &POLICIES)?.unwrap_or(Policy::EndToEnd);
    let among =
        spec.get("among", "devices joined by `+`, such as `cpu+cuda` or `cuda:0+cuda:1`", parse_among)?;
    let (wants_gpus, heads) = (among.is_none(), among.unwrap_or_else(usual_members));
    let specs: Vec<Spec> = heads.iter().map(|head| spec.clone().delegate(head, &OWN_KEYS)).collect();
    if let [only] = &specs[..] {
        return open_spec(only);
    }
    let candidate = |spec: Spec| Candidate {
        name: spec.to_string(),
        open: Box::new(move || open_member(&spec, wants_gpus)),
    };
    let candidates = specs.into_iter().map(candidate).collect();
    Ok(Arc::new(Auto::new(state, policy, candidates, DiskCache::from_environment())))
}

fn open_member(spec: &Spec, wants_gpus: bool) -> Result<Arc<dyn Device>> {
    match BackEnd::named(spec.kind()) {
        Some(back_end) if wants_gpus && back_end.is_processor(spec.index())? => {
            Err(Error::Unavailable("it runs on the processor".into()))
        }
        _ => open_spec(spec),
    }
}

/// Each device once, and the processor first.
fn parse_among(among: &str) -> Option<Vec<Spec>> {
    let is_member = |head: &Spec| head.kind() != "auto" && KINDS.iter().any(|kind| kind.name == head.kind());
    let heads = among.split('+').map(|head| Spec::parse(head).ok().filter(is_member));
    let mut heads: Vec<Spec> = heads.collect::<Option<_>>()?;
    heads.sort_by_key(|head| (head.kind() != "cpu", head.kind().to_owned(), head.index()));
    heads.dedup_by_key(|head| (head.kind().to_owned(), head.index()));
    Some(heads)
}

/// Asking a driver takes up to a second, so this goes by the kernel's device files. NVIDIA's OpenCL would
/// only be the same GPU again.
fn usual_members() -> Vec<Spec> {
    let has_nvidia = ["/dev/nvidiactl", "/dev/dxg", "/dev/nvmap"].iter().any(|file| Path::new(file).exists());
    let has_other = || {
        let mut files = fs::read_dir("/dev/dri").into_iter().flatten().flatten();
        files.any(|file| file.file_name().to_string_lossy().starts_with("render"))
    };
    let gpu = if has_nvidia { Some("cuda") } else { has_other().then_some("opencl") };
    ["cpu"].into_iter().chain(gpu).map(|kind| Spec::parse(kind).expect("a kind is a device string")).collect()
}
