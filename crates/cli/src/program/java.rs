//! Reads a static method from a class file or a jar.

use super::{
    Entry, Loaded,
    class_path::{Place, read_file},
    has_extension, listed,
};
use crate::mistake;
use std::sync::Arc;
use trefoil_ir::{Module, Result};
use trefoil_jvm::{
    Class, Library, Method, Standalone,
    descriptor::{Signature, dotted, spelled},
};
use trefoil_runtime::{Program, with_large_stack};

pub fn load(entry: &Entry) -> Result<Loaded> {
    let Standalone { function, ranks } = with_large_stack(|| lower(entry))?;
    let mut module = Module::default();
    let function = module.functions.push(function);
    let program = Program::from_untrusted(&module, function)?.with_inferred_mutability();
    Ok(Loaded { program, java_ranks: ranks })
}

fn lower(Entry { file, function, class_path }: &Entry) -> Result<Standalone> {
    let (wanted, mut library) = (Wanted::parse(function), Library::default());
    let (home, classes) = if has_extension(file, "jar") {
        let (mut jar, mut classes) = (Place::open(file)?, Vec::new());
        for name in jar.classes().iter().filter(|name| wanted.may_be_in(name)) {
            let origin = format!("{name}.class in {}", file.display());
            let class = jar.find(name)?.map(|bytes| Class::read(&origin, &bytes)).transpose()?;
            classes.extend(class.map(|class| library.add(class)));
        }
        (jar, classes)
    } else {
        let class = library.add(Class::read(&file.display().to_string(), &read_file(file)?)?);
        (Place::around(file, &class.name)?, vec![class])
    };

    let methods = classes.iter().flat_map(|class| class.methods());
    let methods = methods.filter(|method| !method.is_synthetic && !method.id.name.starts_with('<'));
    let (matching, others): (Vec<_>, Vec<_>) = methods.partition(|method| wanted.is(method));
    let has_static = matching.iter().any(|method| method.is_static);
    let matching: Vec<_> = matching.into_iter().filter(|method| method.is_static == has_static).collect();
    let (file, names) =
        (file.display(), |methods: &[&Arc<Method>]| listed(methods.iter().map(|m| full_name(m))));
    let method = match matching[..] {
        [only] => only,
        [] if classes.is_empty() => return Err(mistake(format!("{file} has no class for `{function}`"))),
        [] => {
            let statics = names(&Vec::from_iter(others.into_iter().filter(|method| method.is_static)));
            return Err(mistake(format!("{file} has no method `{function}`; its static ones are {statics}")));
        }
        _ => {
            return Err(mistake(format!(
                "`{function}` is ambiguous in {file}; write one of {}",
                names(&matching)
            )));
        }
    };

    let others = class_path.iter().map(|path| Place::open(path));
    let mut places = [Ok(home)].into_iter().chain(others).collect::<Result<Vec<_>>>()?;
    let mut loader =
        |class: &str| places.iter_mut().find_map(|place| place.find(class).transpose()).transpose();
    Standalone::lower(method, &mut library, &mut loader)
}

/// `[CLASS.]METHOD[(TYPE,...)]`, where a class may lack its package and outer classes.
struct Wanted {
    class: Option<String>,
    name: String,
    params: Option<String>,
}

impl Wanted {
    fn parse(text: &str) -> Self {
        let text = text.replace(char::is_whitespace, "").replace("::", ".").replace("...", "[]");
        let (path, params) = text.split_at(text.find('(').unwrap_or(text.len()));
        let (class, name) = path.rsplit_once('.').map_or((None, path), |(class, name)| (Some(class), name));
        Self {
            class: class.map(source_name),
            name: name.into(),
            params: (!params.is_empty()).then(|| params.into()),
        }
    }

    fn may_be_in(&self, class: &str) -> bool {
        let ends_in = |wanted: &String| format!(".{}", source_name(class)).ends_with(&format!(".{wanted}"));
        self.class.as_ref().is_none_or(ends_in)
    }

    fn is(&self, method: &Method) -> bool {
        *method.id.name == self.name
            && self.may_be_in(&method.id.class)
            && self.params.as_ref().is_none_or(|wanted| *wanted == params(method))
    }
}

fn source_name(class: &str) -> String {
    dotted(class).replace('$', ".")
}

fn params(method: &Method) -> String {
    let types: Vec<String> = Signature::of(&method.id.descriptor).params.into_iter().map(spelled).collect();
    format!("({})", types.join(","))
}

fn full_name(method: &Method) -> String {
    format!("{}.{}{}", source_name(&method.id.class), method.id.name, params(method))
}
