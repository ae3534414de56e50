//! What the bytecode says of an op or a block before its contents, still as indices.

use litesmith_ir::{Result, ensure};

use super::container::{Container, since};
use super::cursor::{Cursor, damaged, entry};

/// The bits that say which parts an op has.
mod has {
    pub const ATTRS: u8 = 1;
    pub const RESULTS: u8 = 2;
    pub const OPERANDS: u8 = 4;
    pub const SUCCESSORS: u8 = 8;
    pub const REGIONS: u8 = 16;
    pub const USE_ORDERS: u8 = 32;
    pub const PROPERTIES: u8 = 64;
}

const ONE_BLOCK: &str = "the artifact has a region of several blocks, which StableHLO does not allow";

pub struct OpHeader<'a> {
    pub dialect: &'a str,
    pub name: &'a str,
    pub location: usize,
    pub attrs: Option<usize>,
    pub properties: Option<usize>,
    pub result_types: Vec<usize>,
    pub operands: Vec<usize>,
    pub region_count: usize,
    /// Whether the regions use no outer values, and so number their own from 0.
    pub is_isolated: bool,
}

impl<'a> OpHeader<'a> {
    pub fn read(input: &mut Cursor, container: &Container<'a>) -> Result<Self> {
        let (dialect, name) = *entry(&container.op_names, input.index()?, "op")?;
        let (parts, location) = (input.byte()?, input.index()?);
        let has = |part: u8| parts & part != 0;
        let attrs = has(has::ATTRS).then(|| input.index()).transpose()?;
        let properties = has(has::PROPERTIES).then(|| input.index()).transpose()?;
        let mut indices = |part| if has(part) { input.list(Cursor::index) } else { Ok(Vec::new()) };
        let (result_types, operands) = (indices(has::RESULTS)?, indices(has::OPERANDS)?);
        ensure!(!has(has::SUCCESSORS), "{ONE_BLOCK}");
        if has(has::USE_ORDERS) {
            skip_use_orders(input, result_types.len())?;
        }
        let (region_count, is_isolated) = if has(has::REGIONS) { input.flagged()? } else { (0, false) };
        Ok(OpHeader { dialect, name, location, attrs, properties, result_types, operands, region_count, is_isolated })
    }
}

#[derive(Default)]
pub struct BlockHeader {
    /// How many arguments and results the block has, apart from those inside its ops.
    pub value_count: usize,
    pub op_count: usize,
    /// The type of each, and its location if it has one.
    pub arguments: Vec<(usize, Option<usize>)>,
}

impl BlockHeader {
    /// The one block of a region. A region without any reads as an empty block.
    pub fn of_region(input: &mut Cursor, version: u64) -> Result<Self> {
        let block_count = input.index()?;
        ensure!(block_count <= 1, "{ONE_BLOCK}");
        if block_count == 0 {
            return Ok(BlockHeader::default());
        }
        let value_count = input.count()?;
        let (op_count, has_arguments) = input.flagged()?;
        let argument = |input: &mut Cursor| {
            let (ty, has_location) =
                if version >= since::OPTIONAL_LOCATIONS { input.flagged()? } else { (input.index()?, true) };
            Ok((ty, has_location.then(|| input.index()).transpose()?))
        };
        let arguments = if has_arguments { input.list(argument)? } else { Vec::new() };
        if has_arguments && version >= since::USE_ORDERS && input.byte()? != 0 {
            skip_use_orders(input, arguments.len())?;
        }
        if arguments.len() > value_count {
            return Err(damaged("a region miscounts its values"));
        }
        Ok(BlockHeader { value_count, op_count, arguments })
    }
}

/// MLIR records the order in which it lists each value's uses, which means nothing.
fn skip_use_orders(input: &mut Cursor, value_count: usize) -> Result<()> {
    let are_numbered = value_count > 1;
    for _ in 0..if are_numbered { input.count()? } else { 1 } {
        let _value = are_numbered.then(|| input.index()).transpose()?;
        let (length, _are_pairs) = input.flagged()?;
        (0..length).try_for_each(|_| input.index().map(drop))?;
    }
    Ok(())
}
