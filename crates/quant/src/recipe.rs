//! A TOML file that picks the precision of ops by their names and operators.

use litesmith_ir::{Diagnostic, Location, Result, error, near_names};
use serde::Deserialize;
use toml::Spanned;

use crate::Precision;

const VERSION: i64 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: i64,
    mode: Option<Precision>,
    min_cosine: Option<Spanned<f64>>,
    #[serde(default)]
    rule: Vec<Spanned<Rule>>,
}

/// Enough to tell a newer file, whatever else it holds.
#[derive(Deserialize)]
struct Header {
    version: Spanned<i64>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    name: Option<Spanned<String>>,
    op: Option<Spanned<String>>,
    mode: Precision,
}

#[derive(Clone, Debug)]
pub struct Recipe {
    /// For the ops that no rule matches.
    pub mode: Option<Precision>,
    pub min_cosine: Option<f64>,
    rules: Vec<Spanned<Rule>>,
    path: String,
    text: String,
}

impl Recipe {
    /// `path` is for messages.
    pub fn parse(text: &str, path: &str) -> Result<Recipe> {
        let text = text.trim_start_matches('\u{feff}');
        let mut recipe =
            Recipe { mode: None, min_cosine: None, rules: Vec::new(), path: path.to_owned(), text: text.to_owned() };
        let invalid = |error: toml::de::Error| {
            recipe.at(
                error.span().map_or(0, |span| span.start),
                error!("the recipe is not valid: {}", error.message().trim()),
            )
        };
        let Header { version } = toml::from_str(text).map_err(invalid)?;
        if *version.get_ref() != VERSION {
            let error =
                error!("the recipe has version {}, and this litesmith reads version {VERSION}", version.get_ref());
            return Err(recipe.at(version.span().start, error));
        }
        let file: File = toml::from_str(text).map_err(invalid)?;
        if let Some(aim) = file.min_cosine.as_ref().filter(|aim| !(0.0..=1.0).contains(aim.get_ref())) {
            return Err(recipe.at(aim.span().start, error!("`min_cosine` must be from 0 to 1")));
        }
        (recipe.mode, recipe.min_cosine, recipe.rules) =
            (file.mode, file.min_cosine.map(Spanned::into_inner), file.rule);
        Ok(recipe)
    }

    /// Points a diagnostic at a byte of the text.
    fn at(&self, offset: usize, diagnostic: Diagnostic) -> Diagnostic {
        let before = self.text.get(..offset).unwrap_or(&self.text);
        let (line, column) =
            (before.matches('\n').count(), before.rsplit('\n').next().unwrap_or_default().chars().count());
        let location =
            Location::Text { file: self.path.as_str().into(), line: line as u32 + 1, column: column as u32 + 1 };
        diagnostic
            .at(&location)
            .note(format!("the line is `{}`", self.text.lines().nth(line).unwrap_or_default().trim()))
    }

    /// The mode of the last rule that matches each op, which is given as its name and its operator.
    pub(crate) fn choose(&self, ops: &[(&str, String)]) -> Result<Vec<Option<Precision>>> {
        let mut chosen = vec![None; ops.len()];
        let mut errors = Vec::new();
        for spanned in &self.rules {
            let Rule { name, op, mode } = spanned.get_ref();
            let by_name = |own: &str| name.as_ref().is_none_or(|pattern| matches(pattern.get_ref(), own));
            let by_operator = |own: &str| op.as_ref().is_none_or(|op| op.get_ref().eq_ignore_ascii_case(own));
            let matching: Vec<usize> =
                (0..ops.len()).filter(|&index| by_name(ops[index].0) && by_operator(&ops[index].1)).collect();
            if matching.is_empty() {
                let is_operator_known = ops.iter().any(|(_, own)| by_operator(own));
                let blamed = if is_operator_known { name } else { op };
                let mut known: Vec<&str> =
                    ops.iter().map(|(name, own)| if is_operator_known { *name } else { own.as_str() }).collect();
                known.sort_unstable();
                known.dedup();
                let (wanted, span) = blamed.as_ref().map_or(("", spanned.span()), |text| (text.get_ref(), text.span()));
                let error = error!("this rule matches no float op of the model")
                    .help(format!("the nearest are {}", near_names(wanted, known)));
                errors.push(self.at(span.start, error));
            }
            matching.into_iter().for_each(|index| chosen[index] = Some(*mode));
        }
        Diagnostic::all(errors).map(|()| chosen)
    }
}

/// Whether the whole name fits a pattern, in which `*` is any text, `?` any character, and `\` quotes the next one.
fn matches(pattern: &str, name: &str) -> bool {
    let name: Vec<char> = name.chars().collect();
    // Whether the pattern so far can end before each character of the name.
    let mut reached: Vec<bool> = (0..=name.len()).map(|position| position == 0).collect();
    let mut symbols = pattern.chars();
    while let Some(symbol) = symbols.next().filter(|_| reached.contains(&true)) {
        if symbol == '*' {
            (1..reached.len()).for_each(|position| reached[position] |= reached[position - 1]);
            continue;
        }
        let wanted = match symbol {
            '?' => None,
            '\\' => symbols.next().or(Some('\\')),
            plain => Some(plain),
        };
        (0..name.len())
            .rev()
            .for_each(|i| reached[i + 1] = reached[i] && wanted.is_none_or(|wanted| wanted == name[i]));
        reached[0] = false;
    }
    reached[name.len()]
}

/// A recipe that gives these ops their precisions, and all others `mode`.
pub(crate) fn text(mode: Precision, choices: impl Iterator<Item = (String, Precision)>) -> String {
    let mut text = format!("version = {VERSION}\nmode = \"{}\"\nmin_cosine = 0.0\n", mode.name());
    for (name, precision) in choices {
        let pattern = toml::Value::String(name.replace('\\', "\\\\").replace('*', "\\*").replace('?', "\\?"));
        text += &format!("\n[[rule]]\nname = {pattern}\nmode = \"{}\"\n", precision.name());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(text: &str) -> Result<Vec<Option<Precision>>> {
        let ops = [("stem/conv", "CONV_2D"), ("head/dense*", "FULLY_CONNECTED"), ("head/softmax", "SOFTMAX")];
        Recipe::parse(text, "recipe.toml")?.choose(&ops.map(|(name, operator)| (name, operator.to_owned())))
    }

    #[test]
    fn the_last_rule_that_matches_wins() {
        let text = "version = 1\n[[rule]]\nname = 'h?ad/*'\nmode = 'dynamic'\n[[rule]]\nop = 'softmax'\nmode = 'float'";
        assert_eq!(choose(text), Ok(vec![None, Some(Precision::Dynamic), Some(Precision::Float)]));
    }

    #[test]
    fn a_written_recipe_reads_back() {
        let written = text(Precision::Int8, [("head/dense*".to_owned(), Precision::Fp16)].into_iter());
        assert_eq!(choose(&written), Ok(vec![None, Some(Precision::Fp16), None]));
    }

    #[test]
    fn each_fault_is_shown_at_its_line() {
        for (text, line, words) in [
            ("version = 1\nmood = 'int8'", 2, "unknown field `mood`"),
            ("version = 1\n[[rule]]\nmode = 'int7'", 3, "unknown variant `int7`"),
            ("version = 1\n[[rule]]\nmode = 'float'\nname = 'stem'", 4, "`stem/conv`"),
            ("version = 1\n[[rule]]\nop = 'CONV'\nmode = 'float'", 3, "`CONV_2D`"),
            ("\nversion = 2\nfuture = true", 2, "version 2"),
            ("version = 1\nmin_cosine = 2.0", 2, "from 0 to 1"),
        ] {
            let message = choose(text).unwrap_err().to_string();
            assert!(message.contains(&format!("recipe.toml:{line}:")) && message.contains(words), "{message}");
        }
    }
}
