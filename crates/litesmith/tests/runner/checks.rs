//! The `CHECK` lines, with the meaning that LLVM's FileCheck gives them.

use std::collections::HashMap;
use std::ops::Range;

use regex_lite::{Regex, escape};

use super::Verdict;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Label,
    Next,
    Same,
    Not,
}

#[derive(Clone, Copy)]
struct Check<'a> {
    kind: Kind,
    pattern: &'a str,
    line: usize,
}

impl Check<'_> {
    fn fail<T>(&self, problem: &str) -> Verdict<T> {
        Err(format!("line {}: `{}`: {problem}", self.line, self.pattern))
    }
}

fn parse<'a>(text: &'a str, prefixes: &[String]) -> Verdict<Vec<Check<'a>>> {
    let mut checks = Vec::new();
    for (line, content) in (1..).zip(text.lines()) {
        let Some((directive, pattern)) = content.split_once("//").and_then(|(_, comment)| comment.split_once(':'))
        else {
            continue;
        };
        let directive = directive.trim();
        let (prefix, suffix) = directive.split_once('-').unwrap_or((directive, ""));
        if !prefixes.iter().any(|wanted| wanted == prefix) {
            continue;
        }
        let (kind, count) = match (suffix, suffix.strip_prefix("COUNT-").and_then(|count| count.parse().ok())) {
            (_, Some(count)) => (Kind::Plain, count),
            ("", _) => (Kind::Plain, 1),
            ("LABEL", _) => (Kind::Label, 1),
            ("NEXT", _) => (Kind::Next, 1),
            ("SAME", _) => (Kind::Same, 1),
            ("NOT", _) => (Kind::Not, 1),
            _ => return Err(format!("line {line}: `{directive}` is no directive")),
        };
        checks.extend(std::iter::repeat_n(Check { kind, pattern: pattern.trim(), line }, count));
    }
    Ok(checks)
}

struct Matcher<'a> {
    output: &'a str,
    variables: HashMap<String, String>,
    /// Finds `{{regex}}`, `[[NAME:regex]]` and `[[NAME]]` in a pattern.
    special: Regex,
}

impl Matcher<'_> {
    fn regex(&self, check: &Check) -> Verdict<Regex> {
        let literal = |text: &str| text.split(' ').map(escape).collect::<Vec<_>>().join(" +").replace(" + +", " +");
        let (mut regex, mut done) = (String::from("(?m)"), 0);
        for part in self.special.captures_iter(check.pattern) {
            let whole = part.get(0).unwrap();
            regex += &literal(&check.pattern[done..whole.start()]);
            done = whole.end();
            regex += &match (part.get(1), part.get(2), part.get(3)) {
                (Some(free), ..) => format!("(?:{})", free.as_str()),
                (_, Some(name), Some(definition)) => format!("(?P<{}>{})", name.as_str(), definition.as_str()),
                _ => self
                    .variables
                    .get(&part[2])
                    .map_or_else(|| check.fail("its variable is not set"), |v| Ok(escape(v)))?,
            };
        }
        Regex::new(&(regex + &literal(&check.pattern[done..]))).or_else(|error| check.fail(&error.to_string()))
    }

    fn find(&mut self, check: &Check, within: Range<usize>) -> Verdict<Option<Range<usize>>> {
        let regex = self.regex(check)?;
        let Some(found) = regex.captures_at(&self.output[..within.end], within.start) else { return Ok(None) };
        for name in regex.capture_names().flatten() {
            self.variables.insert(name.to_owned(), found[name].to_owned());
        }
        Ok(found.get(0).map(|whole| whole.range()))
    }

    fn require(&mut self, check: &Check, within: Range<usize>) -> Verdict<Range<usize>> {
        let line = self.output[..within.start].matches('\n').count() + 1;
        self.find(check, within)?
            .map_or_else(|| check.fail(&format!("nothing matches, from line {line} of the output")), Ok)
    }

    fn forbid(&mut self, checks: &[Check], within: Range<usize>) -> Verdict {
        for check in checks {
            if self.find(check, within.clone())?.is_some() {
                return check.fail("this must not be there, and it is");
            }
        }
        Ok(())
    }

    /// The checks between two labels, on the output between them.
    fn section(&mut self, checks: &[Check], mut rest: Range<usize>) -> Verdict {
        for group in checks.split_inclusive(|check| check.kind != Kind::Not) {
            let Some((check, forbidden)) = group.split_last().filter(|(last, _)| last.kind != Kind::Not) else {
                return self.forbid(group, rest);
            };
            let found = self.require(check, rest.clone())?;
            match (check.kind, self.output[rest.start..found.start].matches('\n').count()) {
                (Kind::Next, 0 | 2..) => return check.fail("the first match is not on the next line"),
                (Kind::Same, 1..) => return check.fail("the first match is not on the same line"),
                _ => self.forbid(forbidden, rest.start..found.start)?,
            }
            rest.start = found.end;
        }
        Ok(())
    }
}

/// Says how many checks there were.
pub fn check(text: &str, prefixes: &[String], output: &str) -> Verdict<usize> {
    let checks = parse(text, prefixes)?;
    let special = Regex::new(r"\{\{(.+?)\}\}|\[\[([A-Za-z_]\w*)(?::((?:\[[^\]]*\]|[^\[\]])+))?\]\]").unwrap();
    let mut matcher = Matcher { output, variables: HashMap::new(), special };
    let mut start = 0;
    for group in checks.split_inclusive(|check| check.kind == Kind::Label) {
        match group.split_last().filter(|(last, _)| last.kind == Kind::Label) {
            Some((label, before)) => {
                let found = matcher.require(label, start..output.len())?;
                matcher.section(before, start..found.start)?;
                start = found.end;
            }
            None => matcher.section(group, start..output.len())?,
        }
    }
    Ok(checks.len())
}
