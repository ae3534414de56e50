use std::fmt;

use litesmith_ir::Diagnostic;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model or its data cannot be handled. It prints as the command line shows it, with every cause that was found.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Diagnostic);

/// A warning, or a remark on a rewrite.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message(pub(crate) Diagnostic);

impl Error {
    /// Each cause by itself, as it prints.
    pub(crate) fn causes(&self) -> Vec<String> {
        self.0.iter().map(|cause| cause.alone().to_string()).collect()
    }
}

#[doc(hidden)]
impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Error {
        Error(diagnostic)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
