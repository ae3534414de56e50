//! Chooses the order of axes for the ops that do not care about it, so that transposes cancel.
//!
//! Connected ops that work in any layout form an island. Its shore has transposes, and places that would need one if
//! the island were turned. Each permutation on the shore is priced, and the island takes the cheapest. A channels-first
//! network, which arrives with a pair of transposes around each convolution, so ends with them at its boundary alone.

mod agnostic;

use litesmith_core::Builder;
use litesmith_ir::{CoreOp, Dim, Graph, Module, OpId, Result, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use self::agnostic::Agnostic;
use crate::edit::{StaticReshape, substitute, with_builder};
use crate::permutation::{invert, moves_nothing, permute, transpose};
use crate::view::{SMALL, reshaped, transposed};

/// How many of the permutations on an island's shore are priced.
const CANDIDATES: usize = 4;
const RESHAPE_PRICE: u64 = 4;
const TRANSPOSE_PRICE: u64 = 48;
const FORBIDDEN: u64 = 1 << 32;

/// Says whether any island was turned.
pub fn choose_layouts(module: &mut Module) -> Result<bool> {
    if !module.all_ops().into_iter().any(|op| module.core_op(op) == Some(&CoreOp::Transpose)) {
        return Ok(false);
    }
    with_builder(module, |b| {
        let mut changed = false;
        for island in islands(b) {
            if let Some(permutation) = Shore::of(b, &island).cheapest_turn() {
                turn(b, &island, &permutation)?;
                changed = true;
            }
        }
        Ok(changed)
    })
}

/// Each island's ops in order. They share a block and a rank.
fn islands(module: &Module) -> Vec<Vec<Agnostic>> {
    let members: Vec<Agnostic> = module.all_ops().into_iter().filter_map(|op| Agnostic::of(module, op)).collect();
    let indices: FxHashMap<OpId, usize> =
        members.iter().enumerate().map(|(index, member)| (member.op, index)).collect();
    let mut leaders: Vec<usize> = (0..members.len()).collect();
    for (index, member) in members.iter().enumerate() {
        for &other in member.data(module).iter().filter_map(|&value| indices.get(&module.producer(value)?)) {
            let producer = &members[other];
            if producer.keeps_rank()
                && producer.rank == member.rank
                && module.block_of(producer.op) == module.block_of(member.op)
            {
                let (a, b) = (leader(&mut leaders, index), leader(&mut leaders, other));
                leaders[a.max(b)] = a.min(b);
            }
        }
    }
    let mut islands: Vec<Vec<Agnostic>> = members.iter().map(|_| Vec::new()).collect();
    for (index, member) in members.into_iter().enumerate() {
        islands[leader(&mut leaders, index)].push(member);
    }
    islands.retain(|island| !island.is_empty());
    islands
}

fn leader(leaders: &mut [usize], mut index: usize) -> usize {
    while leaders[index] != index {
        leaders[index] = leaders[leaders[index]];
        index = leaders[index];
    }
    index
}

/// Where data enters and leaves an island.
struct Shore<'a> {
    graph: &'a Graph,
    rank: usize,
    /// Each value that comes in, and whether the island alone uses it.
    inputs: Vec<(Value, bool)>,
    /// Each value that goes out, with its producer and its users outside.
    outputs: Vec<(Value, &'a Agnostic, Vec<OpId>)>,
}

impl<'a> Shore<'a> {
    fn of(graph: &'a Graph, island: &'a [Agnostic]) -> Shore<'a> {
        let inland = island.iter().filter(|member| member.keeps_rank()).flat_map(|member| graph.results(member.op));
        let inland: FxHashSet<Value> = inland.copied().collect();
        let data_counts: FxHashMap<OpId, usize> =
            island.iter().map(|member| (member.op, member.data(graph).len())).collect();
        let mut uses_inside: FxHashMap<Value, usize> = FxHashMap::default();
        let (mut entering, mut outputs) = (Vec::new(), Vec::new());
        for member in island {
            for &value in member.data(graph).iter().filter(|value| !inland.contains(value)) {
                let count = uses_inside.entry(value).or_default();
                entering.extend((*count == 0).then_some(value));
                *count += 1;
            }
            for &result in graph.results(member.op) {
                let stays = |op, index| member.keeps_rank() && data_counts.get(&op).is_some_and(|&count| index < count);
                let users = graph.uses(result).iter().filter(|used| !stays(used.op, used.index)).map(|used| used.op);
                outputs.extend(Some((result, member, users.collect::<Vec<_>>())).filter(|output| !output.2.is_empty()));
            }
        }
        let inputs =
            entering.into_iter().map(|value| (value, uses_inside[&value] == graph.uses(value).len())).collect();
        Shore { graph, rank: island[0].rank, inputs, outputs }
    }

    /// The permutation of a transpose that `user` is.
    fn transposing(&self, user: OpId) -> Option<Vec<usize>> {
        Some(transposed(self.graph, *self.graph.results(user).first()?).ok()?.1)
    }

    /// The turn that costs least, if it costs less than staying.
    fn cheapest_turn(&self) -> Option<Vec<usize>> {
        let undoing = self.inputs.iter().filter_map(|&(value, _)| Some(invert(&transposed(self.graph, value).ok()?.1)));
        let doing = self.outputs.iter().flat_map(|(_, _, users)| users).filter_map(|&user| self.transposing(user));
        let mut votes: Vec<Vec<usize>> = undoing.chain(doing).filter(|vote| vote.len() == self.rank).collect();
        votes.sort();
        let mut tally: Vec<&[Vec<usize>]> = votes.chunk_by(|a, b| a == b).collect();
        tally.sort_by_key(|equal| std::cmp::Reverse(equal.len()));
        let (price, best) = tally.iter().take(CANDIDATES).map(|equal| (self.price(&equal[0]), &equal[0])).min()?;
        (price < self.price(&(0..self.rank).collect::<Vec<_>>())).then(|| best.clone())
    }

    /// What the transposes on the shore would cost after a turn.
    fn price(&self, turn: &[usize]) -> u64 {
        let inputs = self.inputs.iter().map(|&(value, is_private)| self.input_price(value, is_private, turn));
        let outputs = self.outputs.iter().map(|(value, member, users)| self.output_price(*value, member, users, turn));
        inputs.chain(outputs).sum()
    }

    fn input_price(&self, value: Value, is_private: bool, turn: &[usize]) -> u64 {
        let own = self.graph.ty(value).dims.as_deref().unwrap_or_default();
        if own.iter().all(|dim| dim.is(1)) || (turn.is_sorted() && !is_private) {
            return 0;
        }
        if let Some(constant) = self.graph.as_constant(value) {
            return if is_private || constant.len() <= SMALL { 0 } else { FORBIDDEN };
        }
        if let Ok((source, first)) = transposed(self.graph, value)
            && own.len() == self.rank
        {
            return transpose_price(self.graph.ty(source).dims.as_deref().unwrap_or_default(), &permute(&first, turn));
        }
        let widened = [vec![Dim::Known(1); self.rank - own.len()], own.to_vec()].concat();
        let is_absorbed = is_private && reshaped(self.graph, value).is_ok() && moves_nothing(&widened, turn);
        if is_absorbed { 0 } else { transpose_price(&widened, turn) }
    }

    fn output_price(&self, value: Value, member: &Agnostic, users: &[OpId], turn: &[usize]) -> u64 {
        let turn = member.result_permutation(turn);
        let (turned, back) = (permute(self.graph.ty(value).dims.as_deref().unwrap_or_default(), &turn), invert(&turn));
        let (mut price, mut is_restored) = (0, false);
        for &user in users {
            let is_reshape =
                self.graph.results(user).first().is_some_and(|&result| reshaped(self.graph, result).is_ok());
            match self.transposing(user) {
                Some(then) => price += transpose_price(&turned, &permute(&back, &then)),
                None => is_restored |= !(is_reshape && moves_nothing(&turned, &back)),
            }
        }
        price + if is_restored { transpose_price(&turned, &back) } else { 0 }
    }
}

/// Fewer transposes count most, and then smaller ones.
fn transpose_price(dims: &[Dim], permutation: &[usize]) -> u64 {
    const OPEN_SIZE: usize = 16;
    if permutation.is_sorted() {
        0
    } else if moves_nothing(dims, permutation) {
        RESHAPE_PRICE
    } else {
        let count = dims.iter().fold(1usize, |count, dim| count.saturating_mul(dim.size().unwrap_or(OPEN_SIZE)));
        TRANSPOSE_PRICE + u64::from(count.max(1).ilog2())
    }
}

/// Rebuilds each op between a transpose and its inverse. Those inside the island cancel as they are made.
fn turn(b: &mut Builder, island: &[Agnostic], permutation: &[usize]) -> Result<()> {
    let mut turned: FxHashMap<Value, Value> = FxHashMap::default();
    for member in island {
        let Some(op) = b.core_op(member.op).cloned() else { continue };
        b.insert_before(member.op);
        let given = member.data(b).to_vec();
        let mut data = Vec::new();
        for &value in &given {
            let new = turned.get(&value).copied().map_or_else(|| turn_operand(b, value, permutation), Ok)?;
            turned.insert(value, new);
            data.push(new);
        }
        let rebuilt = member.rebuild(b, op, data, permutation)?;
        let back = invert(&member.result_permutation(permutation));
        for (old, new) in b.results(member.op).to_vec().into_iter().zip(b.results(rebuilt).to_vec()) {
            b.insert_before(member.op);
            let restored = transpose(b, new, &back)?;
            let users: Vec<OpId> = b.uses(old).iter().map(|used| used.op).collect();
            substitute(b, old, restored);
            users.into_iter().try_for_each(|user| merge_if_transpose(b, user))?;
            erase_if_unused_transpose(b, restored);
        }
        b.erase(member.op);
        given.into_iter().for_each(|value| erase_if_unused_transpose(b, value));
    }
    Ok(())
}

fn turn_operand(b: &mut Builder, value: Value, permutation: &[usize]) -> Result<Value> {
    let own = b.dims(value)?;
    let missing = permutation.len() - own.len();
    if own.iter().all(|dim| dim.is(1)) {
        return Ok(value);
    }
    if let Some(constant) = b.as_constant(value) {
        let turned = constant.reshaped([&vec![1; missing], constant.shape()].concat()).permuted(permutation);
        return Ok(b.constant_as(turned, b.ty(value).element.clone()));
    }
    let widened = (0..missing).try_fold(value, |x, _| StaticReshape::Expand(0).emit(b, x))?;
    transpose(b, widened, permutation)
}

/// Lets the next island see one transpose where there would be two.
fn merge_if_transpose(b: &mut Builder, op: OpId) -> Result<()> {
    let Some(&result) = b.results(op).first() else { return Ok(()) };
    if let Ok((x, permutation)) = transposed(b, result) {
        b.insert_before(op);
        let merged = transpose(b, x, &permutation)?;
        substitute(b, result, merged);
        b.erase(op);
    }
    Ok(())
}

fn erase_if_unused_transpose(b: &mut Builder, value: Value) {
    if let Some(op) = b.producer(value).filter(|_| b.uses(value).is_empty() && transposed(b, value).is_ok()) {
        b.erase(op);
    }
}
