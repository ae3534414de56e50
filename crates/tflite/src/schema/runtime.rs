//! Releases of the runtime.

use std::fmt;
use std::str::FromStr;

/// A release of TensorFlow Lite or LiteRT, numbered as TensorFlow's are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuntimeVersion {
    pub major: u16,
    pub minor: u16,
    pub patch: u16,
}

impl RuntimeVersion {
    /// The first release that read the current file format.
    pub const OLDEST: Self = Self::new(1, 5, 0);

    pub const fn new(major: u16, minor: u16, patch: u16) -> Self {
        Self { major, minor, patch }
    }
}

impl FromStr for RuntimeVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Result<Vec<u16>, _> = text.split('.').map(str::parse).collect();
        match parts.as_deref() {
            Ok(&[major, minor]) => Ok(Self::new(major, minor, 0)),
            Ok(&[major, minor, patch]) => Ok(Self::new(major, minor, patch)),
            _ => Err(format!("`{text}` is not a runtime version, such as 2.14 or 2.16.1")),
        }
    }
}

impl fmt::Display for RuntimeVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_ordered_by_number_not_by_text() {
        let parse = |text: &str| text.parse::<RuntimeVersion>();
        assert!(parse("2.9").unwrap() < parse("2.14").unwrap());
        assert_eq!(parse("1.13.1").unwrap().to_string(), "1.13.1");
        assert!(parse("2").is_err() && parse("2.x").is_err() && parse("1.2.3.4").is_err());
    }
}
