//! The `auto` device. It does not yet weigh devices against each other, and is `cpu` under every policy.

use std::{env, sync::Arc};
use trefoil_ir::{Error, Result};
use trefoil_runtime::{Device, Spec};

const VARIABLE: &str = "TREFOIL_DEVICE";
const POLICIES: [(&str, ()); 3] = [("end-to-end", ()), ("peak", ()), ("latency", ())];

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

pub fn open(spec: &Spec) -> Result<Arc<dyn Device>> {
    spec.allow_one_device()?;
    spec.allow_keys(&["policy", "among", "math", "memory"])?;
    spec.choice("policy", &POLICIES)?;
    if spec.get("among", "kinds of device joined by `+`, such as `cpu+cuda`", has_cpu)? == Some(false) {
        let text = "in this version of Trefoil `auto` can only choose `cpu`, which `among` leaves out";
        return Err(Error::Unavailable(text.into()));
    }
    crate::open_cpu(&spec.clone().delegate("cpu", &["policy", "among"]))
}

/// Whether a list such as `cpu+cuda` names `cpu`, if all that it names are kinds.
fn has_cpu(among: &str) -> Option<bool> {
    let mut names = among.split('+').map(str::trim);
    let known = names.clone().all(|name| crate::KINDS.iter().any(|kind| kind.name == name));
    known.then(|| names.any(|name| name == "cpu"))
}
