//! Loops in formulas. Their closures may use any expression from outside.

use litesmith_core::{Builder, Regions};
use litesmith_ir::{Dim, Result, Value, error};

use super::{Expr, Scope};

/// Loops of at most this many rounds are written out, which lets their masks fold and suits delegates.
const MAX_UNROLLED: i64 = 6;

type Round<'f, 'a> = &'f dyn Fn(&[Expr<'a>]) -> Result<Vec<Expr<'a>>>;

impl Scope {
    /// Runs `round` with the builder back in the scope, which lent it out for a region.
    fn inside<'a>(&'a self, b: &mut Builder, arguments: &[Value], round: Round<'_, 'a>) -> Result<Vec<Value>> {
        std::mem::swap(b, &mut self.builder.borrow_mut());
        let results = round(&self.wrap(arguments));
        std::mem::swap(b, &mut self.builder.borrow_mut());
        Expr::values(&results?)
    }

    fn run_loop<'a>(&'a self, initial: &[Expr<'a>], test: Round<'_, 'a>, body: Round<'_, 'a>) -> Result<Vec<Expr<'a>>> {
        let initial = Expr::values(initial)?;
        let mut builder = self.builder.replace(Builder::new(Default::default()));
        let results = builder.while_loop(
            &initial,
            |b, values| Ok(self.inside(b, values, test)?[0]),
            |b, values| self.inside(b, values, body),
        );
        self.builder.replace(builder);
        Ok(self.wrap(&results?))
    }
}

fn array<'a, const N: usize>(values: &[Expr<'a>]) -> Result<[Expr<'a>; N]> {
    values.try_into().map_err(|_| error!("a loop changed the number of its values"))
}

/// Replaces the state by `body` of it for as long as `condition` holds.
pub fn while_loop<'a, const N: usize>(
    initial: [Expr<'a>; N],
    condition: &dyn Fn([Expr<'a>; N]) -> Expr<'a>,
    body: &dyn Fn([Expr<'a>; N]) -> Result<[Expr<'a>; N]>,
) -> Result<[Expr<'a>; N]> {
    let test = |state: &[Expr<'a>]| Ok(vec![condition(array(state)?)]);
    array(&initial[0].scope.run_loop(&initial, &test, &|state| Ok(body(array(state)?)?.to_vec()))?)
}

/// Replaces the state by `body` of the round's int32 index and of it, `count` times.
pub fn repeat<'a, const N: usize>(
    count: &Dim,
    initial: [Expr<'a>; N],
    body: &dyn Fn(Expr<'a>, [Expr<'a>; N]) -> Result<[Expr<'a>; N]>,
) -> Result<[Expr<'a>; N]> {
    let scope = initial[0].scope;
    if let Some(count) = count.known().filter(|&count| count <= MAX_UNROLLED) {
        return (0..count).try_fold(initial, |state, index| body(scope.int(index), state));
    }
    let (count, initial) = (scope.int(count), [&[scope.int(0)], &initial[..]].concat());
    let round = |state: &[Expr<'a>]| Ok([&[state[0] + 1], &body(state[0], array(&state[1..])?)?[..]].concat());
    array(&scope.run_loop(&initial, &|state| Ok(vec![state[0].less(count)]), &round)?[1..])
}

/// Stacks the results of `body` for each index below `count`. `samples` have their types and shapes.
pub fn map_range<'a, const N: usize>(
    count: &Dim,
    samples: [Expr<'a>; N],
    body: &dyn Fn(Expr<'a>) -> Result<[Expr<'a>; N]>,
) -> Result<[Expr<'a>; N]> {
    let room =
        |sample: Expr<'a>| sample.then(&|b, x| b.full(b.dtype(x), &[vec![count.clone()], b.dims(x)?].concat(), 0.0));
    let round = |index: Expr<'a>, mut stacks: [Expr<'a>; N]| {
        for (stack, result) in stacks.iter_mut().zip(body(index)?) {
            *stack = stack.with_entry(index, result);
        }
        Ok(stacks)
    };
    repeat(count, samples.map(room), &round)
}
