//! Runs named passes on MLIR text. This serves `litesmith opt` and our tests, and is no part of the stable interface.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use litesmith_core::{Log, Pass, refine_types};
use litesmith_ir::{Attrs, Diagnostic, Result, near_names};
pub use litesmith_text::PrintOptions;
use litesmith_text::Source;

use crate::passes;

/// A pass with its options. It parses from `NAME` or `NAME=OPTION=VALUE,OPTION=VALUE`.
#[derive(Clone)]
pub struct PassCall {
    pass: &'static Pass,
    options: Attrs,
}

impl FromStr for PassCall {
    type Err = String;

    fn from_str(text: &str) -> Result<PassCall, String> {
        let (name, mut rest) = text.split_once('=').unwrap_or((text, ""));
        let pass = passes::all().find(|pass| pass.name == name).ok_or_else(|| {
            let near = near_names(name, passes::all().map(|pass| pass.name));
            format!("there is no such pass; the nearest are {near}, and `--list-passes` shows all")
        })?;
        let mut options = Attrs::default();
        while !rest.is_empty() {
            let (option, tail) = rest.split_once('=').ok_or("write an option as NAME=OPTION=VALUE")?;
            if !pass.summary.split([' ', '(']).any(|word| word.split_once('=').is_some_and(|(own, _)| own == option)) {
                return Err(format!("this pass has no option `{option}`: it {}", pass.summary));
            }
            // A value may be a list, so it goes up to the last separator before the next `=`.
            let end = tail.find('=').and_then(|next| tail[..next].rfind([',', ' '])).unwrap_or(tail.len());
            options.set(option, &tail[..end]);
            rest = tail.get(end + 1..).unwrap_or("");
        }
        Ok(PassCall { pass, options })
    }
}

/// The name and the summary of each pass.
pub fn passes() -> impl Iterator<Item = (&'static str, &'static str)> {
    passes::all().map(|pass| (pass.name, pass.summary))
}

#[derive(Clone, Default)]
pub struct Options {
    pub passes: Vec<PassCall>,
    pub print: PrintOptions,
    /// Treats the parts between lines of `// -----` as modules of their own.
    pub split: bool,
    pub explain: bool,
    /// Python files whose composites join each module as `tfr` functions.
    pub composites: Vec<PathBuf>,
}

/// What became of one module.
pub struct Outcome {
    /// `None` after an error.
    pub text: Option<String>,
    /// Warnings, remarks and errors.
    pub diagnostics: Vec<Diagnostic>,
}

/// Reads a file, or standard input for `-`, and runs the passes on each of its modules.
pub fn run_file(path: &Path, options: &Options) -> crate::Result<Vec<Outcome>> {
    let (name, bytes) = if path == "-" {
        let mut bytes = Vec::new();
        ("<stdin>".into(), std::io::Read::read_to_end(&mut std::io::stdin(), &mut bytes).map(|_| bytes))
    } else {
        (path.to_string_lossy(), std::fs::read(path))
    };
    let bytes = bytes.map_err(|error| Diagnostic::error(format!("cannot read `{name}`: {error}")))?.into();
    let source = Source::from_bytes(&name, &bytes)
        .map_err(|error| error.help("`litesmith convert MODEL -o model.mlir` writes a model as text"))?;
    let parts = if options.split { source.split() } else { vec![source] };
    Ok(parts.iter().map(|part| run(part, options)).collect())
}

pub fn run(source: &Source, options: &Options) -> Outcome {
    let mut log = Log { explain: options.explain, ..Log::default() };
    let text = transform(source, options, &mut log);
    let diagnostics = log.warnings.into_iter().chain(log.remarks).chain(text.as_ref().err().cloned());
    let diagnostics = diagnostics.map(|diagnostic| source.with_excerpt(diagnostic)).collect();
    Outcome { text: text.ok(), diagnostics }
}

fn transform(source: &Source, options: &Options, log: &mut Log) -> Result<String> {
    let mut written = litesmith_text::parse(source)?;
    crate::composites::read(&options.composites, log)?.add_to(&mut written)?;
    let mut module = written.clone();
    refine_types(&mut module)?;
    for PassCall { pass, options } in &options.passes {
        (pass.run)(&mut module, options, log)?;
        let blame =
            |error: Diagnostic| error.note(format!("the pass `{}` left this; it is a bug in litesmith", pass.name));
        litesmith_ir::verify(&module).map_err(blame)?;
    }
    litesmith_text::print(if options.passes.is_empty() { &written } else { &module }, options.print)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_split_before_each_name() {
        for text in ["legalize=target=a,b,min-runtime=2.14", "legalize=target=a,b min-runtime=2.14"] {
            let options = text.parse::<PassCall>().unwrap().options;
            assert_eq!(options, Attrs::default().with("target", "a,b").with("min-runtime", "2.14"));
        }
        assert!("legalize=targt=gpu".parse::<PassCall>().err().unwrap().contains("no option `targt`"));
        assert!("lower=fast".parse::<PassCall>().is_err());
        assert!("lowr".parse::<PassCall>().err().unwrap().contains("`lower`"));
    }
}
