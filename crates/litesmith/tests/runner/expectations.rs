//! Comments such as `// expected-error @+1 {{part of the message}}`.

use litesmith_ir::{Diagnostic, Location, Severity};
use regex_lite::Regex;

use super::Verdict;

struct Expectation {
    severity: Severity,
    line: u32,
    text: String,
}

fn parse(text: &str) -> Verdict<Vec<Expectation>> {
    let comment = Regex::new(r"expected-(error|warning|remark) *(?:@([+-]\d+))? *\{\{(.*)\}\}").unwrap();
    let lines = (1u32..).zip(text.lines()).filter(|(_, content)| content.contains("// expected-"));
    let expectation = |(line, content): (u32, &str)| {
        let parts = comment.captures(content).ok_or(format!("line {line}: this expectation is malformed"))?;
        let severity = match &parts[1] {
            "error" => Severity::Error,
            "warning" => Severity::Warning,
            _ => Severity::Remark,
        };
        let offset = parts.get(2).map_or(0, |offset| offset.as_str().parse().unwrap());
        Ok(Expectation { severity, line: line.saturating_add_signed(offset), text: parts[3].to_owned() })
    };
    lines.map(expectation).collect()
}

impl Expectation {
    /// A diagnostic that names no line may be expected on any.
    fn is_met_by(&self, diagnostic: &Diagnostic) -> bool {
        let is_elsewhere = matches!(diagnostic.location(), Location::Text { line, .. } if *line != self.line);
        diagnostic.severity() == self.severity && !is_elsewhere && diagnostic.message().contains(&self.text)
    }
}

fn each(diagnostics: &[Diagnostic]) -> impl Iterator<Item = &Diagnostic> {
    diagnostics.iter().flat_map(Diagnostic::iter)
}

/// Warnings and remarks need not be announced, since a test is about one of them.
pub fn all_errors_are_expected(text: &str, diagnostics: &[Diagnostic]) -> Verdict {
    let expectations = parse(text)?;
    let mut errors = each(diagnostics).filter(|diagnostic| diagnostic.severity() == Severity::Error);
    let unexpected = errors.find(|error| !expectations.iter().any(|expectation| expectation.is_met_by(error)));
    unexpected.map_or(Ok(()), |error| Err(format!("unexpected {error}")))
}

/// Says how many expectations there were.
pub fn all_are_met(text: &str, diagnostics: &[Diagnostic]) -> Verdict<usize> {
    let expectations = parse(text)?;
    match expectations.iter().find(|expectation| !each(diagnostics).any(|found| expectation.is_met_by(found))) {
        None => Ok(expectations.len()),
        Some(Expectation { severity, line, text }) => {
            let severity = format!("{severity:?}").to_lowercase();
            let found: Vec<String> = diagnostics.iter().map(Diagnostic::to_string).collect();
            Err(format!("line {line}: no {severity} says `{text}`; there are these:\n{}", found.join("\n")))
        }
    }
}
