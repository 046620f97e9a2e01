//! `TREFOIL_TRACE=FILE`: a timeline in Chrome's JSON format, which Perfetto opens.
//!
//! Each event overwrites the closing bracket and writes it again, so the file is whole however the
//! process ends.

use crate::log::write_line;
use serde_json::{Value, json};
use std::{
    fmt::Display,
    fs::File,
    io::{self, Seek, SeekFrom, Write},
    sync::{
        LazyLock, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

/// Viewers hold all events in memory.
const MAX_EVENTS: u64 = 1_000_000;
const END: &str = "\n]\n";

struct Trace {
    start: Instant,
    /// The file, for as long as it takes events, and their number.
    output: Mutex<Option<(File, u64)>>,
}

static TRACE: LazyLock<Option<Trace>> = LazyLock::new(|| {
    let path = std::env::var_os("TREFOIL_TRACE").filter(|path| !path.is_empty())?;
    let first =
        json!({"ph": "M", "name": "process_name", "pid": std::process::id(), "args": {"name": "Trefoil"}});
    File::create(&path)
        .and_then(|mut file| file.write_all(format!("[\n{first}{END}").as_bytes()).map(|()| file))
        .map(|file| Trace { start: Instant::now(), output: Mutex::new(Some((file, 0))) })
        .inspect_err(|error| warn(format_args!("cannot write {}: {error}", path.display())))
        .ok()
});

fn warn(text: impl Display) {
    write_line(format_args!("warning: TREFOIL_TRACE: {text}"));
}

/// Whether the user has asked for a trace, and its file could be made.
#[inline]
pub fn is_on() -> bool {
    TRACE.is_some()
}

fn record(mut event: Value, track: Track) {
    let Some(trace) = &*TRACE else { return };
    (event["pid"], event["tid"]) = (std::process::id().into(), track.0.into());
    let mut output = trace.output.lock().unwrap_or_else(PoisonError::into_inner);
    let Some((file, events)) = &mut *output else { return };
    *events += 1;
    let written = match *events > MAX_EVENTS {
        true => Err(io::Error::other(format!("it has reached its limit of {MAX_EVENTS} events"))),
        false => (file.seek(SeekFrom::End(-(END.len() as i64))))
            .and_then(|_| file.write_all(format!(",\n{event}{END}").as_bytes())),
    };
    if let Err(error) = written {
        warn(format_args!("the trace ends here: {error}"));
        *output = None;
    }
}

/// A line of the timeline.
#[derive(Clone, Copy)]
pub struct Track(u64);

impl Track {
    /// A new line, for something that is no thread.
    pub fn new(name: impl Display) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let track = Self(COUNT.fetch_add(1, Relaxed) + 1);
        record(json!({"ph": "M", "name": "thread_name", "args": {"name": name.to_string()}}), track);
        track
    }

    /// The line of the calling thread.
    pub fn of_thread() -> Self {
        thread_local!(static OWN: Track = Track::new(std::thread::current().name().unwrap_or("thread")));
        OWN.with(|track| *track)
    }

    /// Adds an event that a device has timed by its own clock, from when it was started.
    pub fn add(
        self,
        category: &'static str,
        name: impl Display,
        origin: Instant,
        seconds: std::ops::Range<f64>,
    ) {
        let Some(trace) = &*TRACE else { return };
        let [start, length] =
            [(origin - trace.start).as_secs_f64() + seconds.start, seconds.end - seconds.start];
        record(
            json!({"ph": "X", "cat": category, "name": name.to_string(), "ts": start * 1e6, "dur": length * 1e6}),
            self,
        );
    }

    /// Starts an event on this line.
    pub fn span(self, category: &'static str, name: impl Display) -> Span {
        let event = json!({"ph": "X", "cat": category, "name": name.to_string()});
        Span { track: self, event, start: Instant::now() }
    }
}

/// Starts an event on the calling thread's line, if there is a trace.
#[inline]
pub fn span(category: &'static str, name: impl Display) -> Option<Span> {
    is_on().then(|| Track::of_thread().span(category, name))
}

/// An event that lasts until this is dropped.
#[must_use]
pub struct Span {
    track: Track,
    event: Value,
    start: Instant,
}

impl Span {
    /// Adds a detail, which viewers show for the selected event.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.event["args"][key] = value.into();
        self
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        let (Some(trace), mut event) = (&*TRACE, self.event.take()) else { return };
        let [start, length] =
            [self.start - trace.start, self.start.elapsed()].map(|time| time.as_nanos() as f64 / 1e3);
        (event["ts"], event["dur"]) = (start.into(), length.into());
        record(event, self.track);
    }
}
