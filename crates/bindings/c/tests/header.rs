//! Generates `include/trefoil.h`, and makes sure that the copy in the repository is current.

use std::{env, fs, path::Path};

/// The lists of `enums!` as plain enums, since cbindgen expands no macro.
fn plain_enums(source: &str) -> String {
    let lists = source.split_once("\nenums! {\n").unwrap().1.split_once("\n}\n").unwrap().0;
    let plain = |line: &str| match line.split_once(" => ") {
        Some((name, _)) if line.ends_with('{') => format!("#[repr(C)] pub enum {name} {{\n"),
        Some((constant, _)) => format!("{constant},\n"),
        None => format!("{line}\n"),
    };
    lists.lines().map(plain).collect()
}

/// A macro for each function of arrays that can fail, which tells it the caller's line. It goes through a function,
/// so that other calls among the arguments come first.
fn locating_macros(declarations: &str) -> String {
    let define = |declaration: &str| {
        let (name, parameters) = declaration.split_once(");").unwrap().0.split_once('(').unwrap();
        let parameters: Vec<&str> = parameters.split(',').map(str::trim).collect();
        let arguments: Vec<&str> =
            parameters.iter().filter_map(|text| text.rsplit([' ', '*']).next()).collect();
        let (name, parameters, arguments) =
            (format!("trefoil_array_{name}"), parameters.join(", "), arguments.join(", "));
        format!(
            "static inline trefoil_status {name}_at_(const char *file, uint32_t line,\n    {parameters}) {{\n  \
             return trefoil_locate(file, line), {name}({arguments});\n}}\n\
             #define {name}(...) {name}_at_(__FILE__, __LINE__, __VA_ARGS__)\n"
        )
    };
    let macros: String = declarations.split("\ntrefoil_status trefoil_array_").skip(1).map(define).collect();
    format!("// These make errors name your line. A name in parentheses is the plain function.\n{macros}")
}

fn generate(folder: &Path) -> String {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR")).join("enums.rs");
    fs::write(&scratch, plain_enums(&fs::read_to_string(folder.join("src/enums.rs")).unwrap())).unwrap();
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let mut builder = cbindgen::Builder::new().with_config(config).with_src(scratch);
    for module in ["status", "device", "buffer", "data", "array/mod", "program"] {
        builder = builder.with_src(folder.join(format!("src/{module}.rs")));
    }
    let mut bytes = Vec::new();
    builder.generate().unwrap().write(&mut bytes);
    let header = String::from_utf8(bytes).unwrap();
    let (declarations, end) = header.split_at(header.rfind("#endif").unwrap());
    format!("{declarations}{}\n{end}", locating_macros(declarations))
}

#[test]
fn the_header_is_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (path, header) = (folder.join("include/trefoil.h"), generate(folder));
    if env::var_os("TREFOIL_BLESS").is_some() {
        fs::write(&path, &header).unwrap();
    }
    let is_current = fs::read_to_string(path).unwrap() == header;
    assert!(
        is_current,
        "run `TREFOIL_BLESS=1 cargo test -p trefoil-c`, and check that old programs still work"
    );
}
