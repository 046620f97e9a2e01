//! Runs other people's programs.

use std::{
    env,
    fs::File,
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};
use trefoil_ir::{Error, Result};

/// The lines of a failed tool's output that an error repeats.
const LAST_LINES: usize = 20;

/// A program on the path.
pub fn find(name: &str) -> Option<PathBuf> {
    let found =
        env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file());
    std::path::absolute(found?).ok()
}

/// What a command prints. `remedy` says how to get it, if it is missing.
pub fn run(command: &mut Command, remedy: &str) -> Result<String> {
    let mut text = String::new();
    watch(command, remedy, |line| text.extend([line, "\n"])).map(|()| text)
}

/// Runs a command whose lines go to a file, and to `hear` as they come.
pub fn run_logged(command: &mut Command, remedy: &str, log: &Path, hear: impl Fn(&str)) -> Result<()> {
    let mut file = File::create(log).map_err(failed("write", log))?;
    watch(command, remedy, |line| {
        // The tool's own files matter, and a full disk will fail those too.
        let _ = writeln!(file, "{line}");
        hear(line);
    })
}

fn watch(command: &mut Command, remedy: &str, mut hear: impl FnMut(&str)) -> Result<()> {
    let name = command.get_program().to_string_lossy().into_owned();
    let cannot_run = |error| Error::Unavailable(format!("cannot run `{name}`: {error}; {remedy}"));
    let (reader, writer) = io::pipe().map_err(cannot_run)?;
    let started =
        command.stdin(Stdio::null()).stdout(writer.try_clone().map_err(cannot_run)?).stderr(writer).spawn();
    // The pipe ends only when this process has let go of it too.
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let (mut child, mut last) = (started.map_err(cannot_run)?, std::collections::VecDeque::new());
    for line in BufReader::new(reader).split(b'\n').map_while(io::Result::ok) {
        last.push_back(String::from_utf8_lossy(&line).into_owned());
        hear(&last[last.len() - 1]);
        last.drain(..last.len().saturating_sub(LAST_LINES));
    }
    match child.wait().map_err(cannot_run)? {
        status if status.success() => Ok(()),
        status => {
            Err(Error::Unavailable(format!("`{name}` failed ({status}):\n{}", Vec::from(last).join("\n"))))
        }
    }
}

/// An error of the file system, while doing something to a place.
pub fn failed(what: &str, place: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::Unavailable(format!("cannot {what} {}: {error}", place.display()))
}
