//! Lets one run find many faults: libFuzzer alone stops at the first.

use std::backtrace::Backtrace;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::path::PathBuf;
use std::sync::{Mutex, Once};

/// Names the folder for the findings. Without it, a panic ends the run as usual.
const FOLDER: &str = "LITESMITH_FINDINGS";
/// A helper may panic for many callers, so the first few panics at each place are told apart by their stacks.
const TRACED_AT_EACH_PLACE: usize = 40;

static SEEN: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());
static LAST: Mutex<Option<(u64, String)>> = Mutex::new(None);

/// Runs `work`. If it panics in a new way, saves the input and the report.
pub fn record_panics(input: &[u8], work: impl FnOnce()) {
    let Some(folder) = std::env::var_os(FOLDER).map(PathBuf::from) else { return work() };
    static HOOK: Once = Once::new();
    HOOK.call_once(|| panic::set_hook(Box::new(describe)));
    let _ = panic::catch_unwind(AssertUnwindSafe(work));
    if let Some((key, report)) = LAST.lock().unwrap().take() {
        let path = folder.join(format!("panic-{key:016x}"));
        std::fs::write(&path, input).expect("the folder for findings is writable");
        std::fs::write(path.with_extension("txt"), report).expect("the folder for findings is writable");
    }
}

fn describe(panic: &PanicHookInfo) {
    let place = panic.location().map_or_else(String::new, ToString::to_string);
    let mut seen = SEEN.lock().unwrap();
    let count = seen.entry(place.clone()).or_default();
    *count += 1;
    if *count > TRACED_AT_EACH_PLACE {
        return;
    }
    let trace = Backtrace::force_capture().to_string();
    let functions = trace.lines().filter_map(|line| Some(line.split_once(": ")?.1));
    let ours: Vec<&str> = functions.filter(|name| name.contains("litesmith") && !name.contains("_fuzz")).collect();
    let mut key = DefaultHasher::new();
    (place, &ours[..ours.len().min(3)]).hash(&mut key);
    *LAST.lock().unwrap() = Some((key.finish(), format!("{panic}\n{}\n", ours.join("\n"))));
}
