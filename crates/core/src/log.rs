use litesmith_ir::Diagnostic;

/// What a run has to tell the user, apart from errors.
#[derive(Clone, Debug, Default)]
pub struct Log {
    pub warnings: Vec<Diagnostic>,
    /// Why rewrites were declined. Kept only with `explain`.
    pub remarks: Vec<Diagnostic>,
    pub explain: bool,
}

impl Log {
    /// Keeps a warning, unless one with the same message is there already.
    pub fn warn(&mut self, warning: Diagnostic) {
        if self.warnings.iter().all(|known| known.message() != warning.message()) {
            self.warnings.push(warning);
        }
    }
}
