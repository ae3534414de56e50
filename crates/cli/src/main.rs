//! The litesmith command.

fn main() {}
