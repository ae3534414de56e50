//! The arena of operations, values and blocks.

use std::sync::Arc;

use litesmith_tensor::Constant;
use smallvec::SmallVec;

use crate::{Attrs, CoreOp, Dim, Effect, Location, Result, Type, error};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);

        impl $name {
            /// A dense index, for side tables. Later entities have greater ones.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

id!(OpId);
id!(
    /// The result of an op, or the argument of a block.
    Value
);
id!(
    /// An ordered list of ops with arguments: a function's body, or a region. Its last op hands back its results.
    BlockId
);

/// An op of a source format, such as `tf.Conv2D`. Nothing is known of it until it is lowered.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceKind {
    pub name: String,
    pub attrs: Attrs,
}

#[derive(Clone, Debug, PartialEq)]
pub enum OpKind {
    Core(CoreOp),
    Source(SourceKind),
}

impl OpKind {
    pub fn source(name: impl Into<String>, attrs: Attrs) -> OpKind {
        OpKind::Source(SourceKind { name: name.into(), attrs })
    }

    /// The name with its dialect: `core.add`, `tf.AddV2`.
    pub fn full_name(&self) -> String {
        match self {
            OpKind::Core(op) => format!("core.{}", op.name()),
            OpKind::Source(op) => op.name.clone(),
        }
    }
}

impl From<CoreOp> for OpKind {
    fn from(op: CoreOp) -> OpKind {
        OpKind::Core(op)
    }
}

/// The operand `index` of `op`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    pub op: OpId,
    pub index: usize,
}

#[derive(Clone)]
struct OpData {
    kind: OpKind,
    operands: SmallVec<[Value; 4]>,
    /// Where each operand's use stands in its value's list, so that removing it takes constant time.
    use_slots: SmallVec<[u32; 4]>,
    results: SmallVec<[Value; 2]>,
    regions: Vec<BlockId>,
    location: Location,
    block: Option<BlockId>,
    previous: Option<OpId>,
    next: Option<OpId>,
}

#[derive(Clone)]
struct ValueData {
    ty: Type,
    contents: Option<Vec<Dim>>,
    name: Option<Arc<str>>,
    producer: Option<OpId>,
    uses: Vec<Use>,
}

#[derive(Clone, Default)]
struct BlockData {
    arguments: Vec<Value>,
    parent: Option<OpId>,
    first: Option<OpId>,
    last: Option<OpId>,
}

/// All the ops, values and blocks of a module. Ids stay valid after their op is erased.
#[derive(Clone, Default)]
pub struct Graph {
    ops: Vec<OpData>,
    values: Vec<ValueData>,
    blocks: Vec<BlockData>,
}

/// Reading.
impl Graph {
    /// One more than the greatest op index.
    pub fn op_capacity(&self) -> usize {
        self.ops.len()
    }

    /// One more than the greatest value index.
    pub fn value_capacity(&self) -> usize {
        self.values.len()
    }

    /// The ops that were made since [`Graph::op_capacity`] was `mark`, and are still there.
    pub fn ops_since(&self, mark: usize) -> Vec<OpId> {
        (mark as u32..self.ops.len() as u32).map(OpId).filter(|&op| self.block_of(op).is_some()).collect()
    }

    pub fn kind(&self, op: OpId) -> &OpKind {
        &self.ops[op.index()].kind
    }

    pub fn core_op(&self, op: OpId) -> Option<&CoreOp> {
        if let OpKind::Core(op) = self.kind(op) { Some(op) } else { None }
    }

    pub fn source_op(&self, op: OpId) -> Option<&SourceKind> {
        if let OpKind::Source(op) = self.kind(op) { Some(op) } else { None }
    }

    pub fn operands(&self, op: OpId) -> &[Value] {
        &self.ops[op.index()].operands
    }

    pub fn results(&self, op: OpId) -> &[Value] {
        &self.ops[op.index()].results
    }

    /// The first result.
    pub fn result(&self, op: OpId) -> Value {
        self.results(op)[0]
    }

    pub fn regions(&self, op: OpId) -> &[BlockId] {
        &self.ops[op.index()].regions
    }

    pub fn location(&self, op: OpId) -> &Location {
        &self.ops[op.index()].location
    }

    /// The block that holds the op; `None` once it is erased.
    pub fn block_of(&self, op: OpId) -> Option<BlockId> {
        self.ops[op.index()].block
    }

    pub fn previous(&self, op: OpId) -> Option<OpId> {
        self.ops[op.index()].previous
    }

    pub fn next(&self, op: OpId) -> Option<OpId> {
        self.ops[op.index()].next
    }

    /// The effects of the op and of all those inside it.
    pub fn effects(&self, op: OpId) -> Vec<Effect<'_>> {
        let inner = self.regions(op).iter().flat_map(|&region| self.walk(region));
        let effect = |op| self.core_op(op).map_or(Effect::Unknown, CoreOp::effect);
        std::iter::once(op).chain(inner).map(effect).filter(|effect| *effect != Effect::None).collect()
    }

    /// Whether the op's results are unused, and nothing else would miss it.
    pub fn is_dead(&self, op: OpId) -> bool {
        self.results(op).iter().all(|&result| self.uses(result).is_empty())
            && self.core_op(op) != Some(&CoreOp::Yield)
            && self.effects(op).iter().all(|effect| matches!(effect, Effect::Reads(_) | Effect::Random))
    }

    pub fn ty(&self, value: Value) -> &Type {
        &self.values[value.index()].ty
    }

    /// The symbolic elements of a small integer tensor, in row-major order.
    pub fn contents(&self, value: Value) -> Option<&[Dim]> {
        self.values[value.index()].contents.as_deref()
    }

    /// The source's name for the tensor that this value equals.
    pub fn name(&self, value: Value) -> Option<&Arc<str>> {
        self.values[value.index()].name.as_ref()
    }

    /// The op that computes the value; `None` for an argument.
    pub fn producer(&self, value: Value) -> Option<OpId> {
        self.values[value.index()].producer
    }

    /// The core op that computes the value, with its operands.
    pub fn definition(&self, value: Value) -> Option<(&CoreOp, &[Value])> {
        let op = self.producer(value)?;
        Some((self.core_op(op)?, self.operands(op)))
    }

    /// What is stored for a constant. Its type says whether those are quantized numbers.
    pub fn as_constant(&self, value: Value) -> Option<&Constant> {
        if let (CoreOp::Const { value }, _) = self.definition(value)? { Some(value) } else { None }
    }

    pub fn uses(&self, value: Value) -> &[Use] {
        &self.values[value.index()].uses
    }

    pub fn has_one_use(&self, value: Value) -> bool {
        self.uses(value).len() == 1
    }

    pub fn arguments(&self, block: BlockId) -> &[Value] {
        &self.blocks[block.index()].arguments
    }

    /// The op whose region this is.
    pub fn parent(&self, block: BlockId) -> Option<OpId> {
        self.blocks[block.index()].parent
    }

    pub fn last_op(&self, block: BlockId) -> Option<OpId> {
        self.blocks[block.index()].last
    }

    /// What the block hands back: the operands of its last op.
    pub fn yielded(&self, block: BlockId) -> &[Value] {
        self.last_op(block).map_or(&[], |op| self.operands(op))
    }

    pub fn ops(&self, block: BlockId) -> impl Iterator<Item = OpId> + '_ {
        std::iter::successors(self.blocks[block.index()].first, |&op| self.next(op))
    }

    /// The ops of a block in order, each followed by those in its regions.
    pub fn walk(&self, block: BlockId) -> Vec<OpId> {
        let mut found = Vec::new();
        let mut pending = vec![self.blocks[block.index()].first];
        while let Some(next) = pending.pop() {
            let Some(op) = next else { continue };
            found.push(op);
            pending.push(self.next(op));
            pending.extend(self.regions(op).iter().rev().map(|region| self.blocks[region.index()].first));
        }
        found
    }

    /// The outer values that these regions use, in order of first use.
    pub fn captures(&self, regions: &[BlockId]) -> Vec<Value> {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut captured = Vec::new();
        for &region in regions {
            seen.extend(self.arguments(region).iter().copied());
            for op in self.walk(region) {
                captured.extend(self.operands(op).iter().filter(|&&value| seen.insert(value)));
                seen.extend(self.regions(op).iter().flat_map(|&inner| self.arguments(inner)).copied());
                seen.extend(self.results(op).iter().copied());
            }
        }
        captured
    }
}

/// Changing.
impl Graph {
    fn new_value(&mut self, ty: Type, producer: Option<OpId>) -> Value {
        self.values.push(ValueData { ty, contents: None, name: None, producer, uses: Vec::new() });
        Value(self.values.len() as u32 - 1)
    }

    pub fn new_block(&mut self, arguments: impl IntoIterator<Item = Type>) -> BlockId {
        let arguments = arguments.into_iter().map(|ty| self.new_value(ty, None)).collect();
        self.blocks.push(BlockData { arguments, ..BlockData::default() });
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn add_argument(&mut self, block: BlockId, ty: Type) -> Value {
        let value = self.new_value(ty, None);
        self.blocks[block.index()].arguments.push(value);
        value
    }

    /// Removes an argument that nothing uses.
    pub fn remove_argument(&mut self, block: BlockId, index: usize) {
        let value = self.blocks[block.index()].arguments.remove(index);
        debug_assert!(self.uses(value).is_empty());
    }

    /// Makes an op at the end of a block, with the result types as given.
    pub fn append(
        &mut self,
        block: BlockId,
        kind: impl Into<OpKind>,
        operands: &[Value],
        results: Vec<Type>,
        location: Location,
    ) -> OpId {
        let op = OpId(self.ops.len() as u32);
        let results = results.into_iter().map(|ty| self.new_value(ty, Some(op))).collect();
        self.ops.push(OpData {
            kind: kind.into(),
            operands: SmallVec::new(),
            use_slots: SmallVec::new(),
            results,
            regions: Vec::new(),
            location,
            block: None,
            previous: None,
            next: None,
        });
        self.set_operands(op, operands);
        self.move_to(op, block, None);
        op
    }

    pub fn add_region(&mut self, op: OpId, region: BlockId) {
        self.blocks[region.index()].parent = Some(op);
        self.ops[op.index()].regions.push(region);
    }

    /// Takes the regions away from an op, so that another may have them.
    pub fn take_regions(&mut self, op: OpId) -> Vec<BlockId> {
        std::mem::take(&mut self.ops[op.index()].regions)
    }

    /// Puts an op in front of `before` in `block`, or at its end.
    pub fn move_to(&mut self, op: OpId, block: BlockId, before: Option<OpId>) {
        self.unlink(op);
        let previous = before.map_or(self.last_op(block), |before| self.previous(before));
        self.ops[op.index()].block = Some(block);
        self.link(block, previous, Some(op));
        self.link(block, Some(op), before);
    }

    fn link(&mut self, block: BlockId, first: Option<OpId>, second: Option<OpId>) {
        match first {
            Some(first) => self.ops[first.index()].next = second,
            None => self.blocks[block.index()].first = second,
        }
        match second {
            Some(second) => self.ops[second.index()].previous = first,
            None => self.blocks[block.index()].last = first,
        }
    }

    fn unlink(&mut self, op: OpId) {
        let data = &mut self.ops[op.index()];
        if let Some(block) = data.block.take() {
            let (previous, next) = (data.previous.take(), data.next.take());
            self.link(block, previous, next);
        }
    }

    /// Removes an op, and all the ops inside it.
    pub fn erase(&mut self, op: OpId) {
        for region in self.take_regions(op) {
            self.erase_block(region);
        }
        self.forget(op);
    }

    /// Puts the ops of a wrapper's one region in its place. Results beyond those that the region yields are tokens,
    /// whose users must go as well.
    pub fn inline_region(&mut self, op: OpId) -> Result<()> {
        let region = match *self.regions(op) {
            [region] if self.arguments(region).is_empty() => region,
            _ => return Err(error!("this op must have one region without arguments").at(self.location(op))),
        };
        let Some(block) = self.block_of(op) else { return Ok(()) };
        for inner in self.ops(region).filter(|&inner| self.next(inner).is_some()).collect::<Vec<_>>() {
            self.move_to(inner, block, Some(op));
        }
        for (result, value) in self.results(op).to_vec().into_iter().zip(self.yielded(region).to_vec()) {
            self.replace_uses(result, value);
        }
        self.erase(op);
        Ok(())
    }

    /// Removes all the ops of a block.
    pub fn erase_block(&mut self, block: BlockId) {
        self.walk(block).into_iter().for_each(|op| self.forget(op));
    }

    fn forget(&mut self, op: OpId) {
        self.set_operands(op, &[]);
        self.unlink(op);
        // Dropping the kind frees a folded constant.
        self.ops[op.index()].kind = CoreOp::Yield.into();
    }

    pub fn kind_mut(&mut self, op: OpId) -> &mut OpKind {
        &mut self.ops[op.index()].kind
    }

    fn add_use(&mut self, value: Value, used: Use) -> u32 {
        let uses = &mut self.values[value.index()].uses;
        uses.push(used);
        uses.len() as u32 - 1
    }

    fn remove_use(&mut self, Use { op, index }: Use) {
        let (value, slot) = (self.operands(op)[index], self.ops[op.index()].use_slots[index]);
        let uses = &mut self.values[value.index()].uses;
        uses.swap_remove(slot as usize);
        if let Some(moved) = uses.get(slot as usize) {
            self.ops[moved.op.index()].use_slots[moved.index] = slot;
        }
    }

    pub fn set_operand(&mut self, op: OpId, index: usize, value: Value) {
        self.remove_use(Use { op, index });
        self.ops[op.index()].use_slots[index] = self.add_use(value, Use { op, index });
        self.ops[op.index()].operands[index] = value;
    }

    pub fn set_operands(&mut self, op: OpId, operands: &[Value]) {
        (0..self.operands(op).len()).for_each(|index| self.remove_use(Use { op, index }));
        let slots = operands.iter().enumerate().map(|(index, &value)| self.add_use(value, Use { op, index })).collect();
        self.ops[op.index()].use_slots = slots;
        self.ops[op.index()].operands = operands.into();
    }

    pub fn replace_uses(&mut self, old: Value, new: Value) {
        while let Some(&Use { op, index }) = self.uses(old).last().filter(|_| old != new) {
            self.set_operand(op, index, new);
        }
    }

    pub fn set_type(&mut self, value: Value, ty: Type) {
        self.values[value.index()].ty = ty;
    }

    pub fn set_contents(&mut self, value: Value, contents: Option<Vec<Dim>>) {
        self.values[value.index()].contents = contents;
    }

    pub fn set_name(&mut self, value: Value, name: impl Into<Arc<str>>) {
        self.values[value.index()].name = Some(name.into());
    }
}
