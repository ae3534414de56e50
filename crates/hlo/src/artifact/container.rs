//! The sections of a bytecode file, and the tables that its ops refer to by index.

use litesmith_ir::{Result, error};

use super::cursor::{Cursor, damaged, entry};

pub const MAGIC: &[u8] = b"ML\xefR";

/// The versions of MLIR's bytecode that changed what we read.
pub mod since {
    pub const DIALECT_VERSIONS: u64 = 1;
    pub const REGION_SECTIONS: u64 = 2;
    pub const USE_ORDERS: u64 = 3;
    pub const OPTIONAL_LOCATIONS: u64 = 4;
    pub const PROPERTIES: u64 = 5;
}

const NEWEST_BYTECODE: u64 = 6;

/// The major and minor versions of StableHLO whose ops we know. A patch adds none.
const OLDEST: (u64, u64) = (0, 9);
const NEWEST: (u64, u64) = (1, 20);

const STRINGS: usize = 0;
const DIALECTS: usize = 1;
const ENTRIES: usize = 2;
const ENTRY_SIZES: usize = 3;
const OPS: usize = 4;
const PROPERTIES: usize = 8;

/// An attribute or a type, not yet decoded.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub dialect: &'a str,
    /// Whether the dialect encoded it. If not, it is MLIR text.
    pub is_encoded: bool,
    pub data: Cursor<'a>,
}

#[derive(Default)]
pub struct Container<'a> {
    pub version: u64,
    pub strings: Vec<&'a [u8]>,
    dialects: Vec<&'a str>,
    /// Each with its dialect first.
    pub op_names: Vec<(&'a str, &'a str)>,
    pub attrs: Vec<Entry<'a>>,
    pub types: Vec<Entry<'a>>,
    pub properties: Vec<Cursor<'a>>,
    pub ops: Cursor<'a>,
}

impl<'a> Container<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Container<'a>> {
        let mut file = Cursor::new(bytes);
        if file.part(MAGIC.len())?.rest() != MAGIC {
            return Err(damaged("it does not start as MLIR bytecode does"));
        }
        let version = file.unsigned()?;
        check_versions(version, &file.terminated_text()?)?;
        let mut sections = [None; PROPERTIES + 1];
        while !file.is_empty() {
            let (id, contents) = file.section()?;
            match sections.get_mut(usize::from(id)) {
                Some(slot @ None) => *slot = Some(contents),
                _ => return Err(damaged(format!("its section {id} is unknown or repeated"))),
            }
        }
        let section = |id: usize| sections[id].ok_or_else(|| damaged("a section is missing; it may have been cut off"));
        let mut container =
            Container { version, strings: strings(section(STRINGS)?)?, ops: section(OPS)?, ..Container::default() };
        container.read_names(section(DIALECTS)?)?;
        container.read_entries(section(ENTRY_SIZES)?, section(ENTRIES)?)?;
        if version >= since::PROPERTIES {
            container.properties = section(PROPERTIES)?.list(Cursor::blob)?;
        }
        Ok(container)
    }

    /// A name whose index shares its number with a flag in the versions from `flagged_since` on.
    fn name(&self, input: &mut Cursor, flagged_since: u64) -> Result<(&'a str, bool)> {
        let (index, flag) = if self.version >= flagged_since { input.flagged()? } else { (input.index()?, false) };
        let name = str::from_utf8(entry(&self.strings, index, "string")?);
        Ok((name.map_err(|_| damaged("the name of an op or a dialect is not text"))?, flag))
    }

    fn read_names(&mut self, mut input: Cursor) -> Result<()> {
        self.dialects = input.list(|input| {
            let (name, has_version) = self.name(input, since::DIALECT_VERSIONS)?;
            if has_version {
                input.section()?;
            }
            Ok(name)
        })?;
        if self.version >= since::OPTIONAL_LOCATIONS {
            let _total = input.index()?;
        }
        while !input.is_empty() {
            let dialect = *entry(&self.dialects, input.index()?, "dialect")?;
            let names = input.list(|input| Ok((dialect, self.name(input, since::PROPERTIES)?.0)))?;
            self.op_names.extend(names);
        }
        Ok(())
    }

    fn read_entries(&mut self, mut sizes: Cursor, mut data: Cursor<'a>) -> Result<()> {
        let (attr_count, type_count) = (sizes.count()?, sizes.count()?);
        while !sizes.is_empty() {
            let dialect = *entry(&self.dialects, sizes.index()?, "dialect")?;
            self.attrs.extend(sizes.list(|sizes| {
                let (size, is_encoded) = sizes.flagged()?;
                Ok(Entry { dialect, is_encoded, data: data.part(size)? })
            })?);
        }
        if self.attrs.len() != attr_count + type_count {
            return Err(damaged("it miscounts its attributes and types"));
        }
        self.types = self.attrs.split_off(attr_count);
        Ok(())
    }
}

/// The lengths come first, from the last string to the first. Each counts a closing zero.
fn strings(mut input: Cursor<'_>) -> Result<Vec<&[u8]>> {
    let lengths = input.list(Cursor::index)?;
    let string = |length| Ok(input.part(length)?.rest().split_last().map_or(&[][..], |(_, text)| text));
    lengths.into_iter().rev().map(string).collect()
}

fn check_versions(bytecode: u64, producer: &str) -> Result<()> {
    let Some(version) = producer.strip_prefix("StableHLO_v") else {
        let producer: String = producer.chars().take(40).collect();
        return Err(error!("this MLIR bytecode was written by `{producer}`, and is no portable artifact of StableHLO")
            .help("write it with `stablehlo.serialize_portable_artifact` or `jax.export`, or as MLIR text"));
    };
    let mut numbers = version.split('.').map(|number| number.parse::<u64>().ok());
    let release = numbers.next().flatten().zip(numbers.next().flatten()).filter(|&release| release >= OLDEST);
    let release = release.ok_or_else(|| damaged("it names no version of StableHLO"))?;
    let (major, minor) = NEWEST;
    let newer = match () {
        () if release > NEWEST => format!("is of StableHLO {version}, and the newest known is {major}.{minor}"),
        () if bytecode > NEWEST_BYTECODE => {
            format!("is in version {bytecode} of MLIR's bytecode, and the newest known is {NEWEST_BYTECODE}")
        }
        () => return Ok(()),
    };
    Err(error!("this artifact {newer}")
        .help(format!("update litesmith, or serialize the model for the target version {major}.{minor}.0")))
}
