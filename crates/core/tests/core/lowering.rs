use litesmith_core::{Dialect, Log, Rule, lower};
use litesmith_ir::{Attr, Attrs, CoreOp, DType, Function, Location, Module, OpKind, Result, Signature, Type};

use crate::op_names;

const TOY: Dialect = Dialect {
    prefix: "toy",
    rules: &[&[
        Rule::one("Exp", |b, op| b.exp(op.input(0)?)),
        Rule::structural("Call", |cx, op| cx.call(&op.get::<String>("f")?, &op.items)),
    ]],
    prepare: |_| Ok(()),
    fallback: |_, op| Err(op.unsupported()),
    is_pure: |module, op| module.kind(op).full_name() != "toy.Send",
};

/// Each function is a chain of ops, of which the first `used` lead to its result. `Call:g` calls `g`.
fn lowered(functions: &[(&str, &[&str], usize)]) -> Result<Vec<&'static str>> {
    let (mut module, ty) = (Module::default(), Type::scalar(DType::F32));
    for &(name, ops, used) in functions {
        let body = module.new_block([ty.clone()]);
        let mut values = module.arguments(body).to_vec();
        for (index, op) in ops.iter().enumerate() {
            let (kind, callee) = op.split_once(':').unwrap_or((op, ""));
            let kind = OpKind::source(format!("toy.{kind}"), Attrs::default().with("f", Attr::symbol(callee)));
            let op = module.append(body, kind, &[values[index]], vec![ty.clone()], Location::node(op, op, Some(name)));
            values.push(module.result(op));
        }
        module.append(body, CoreOp::Yield, &[values[used]], Vec::new(), Location::Unknown);
        module.add_function(Function::new(name, body));
    }
    let (inputs, outputs) = (vec!["x".into()], vec!["y".into()]);
    module.signatures.push(Signature { key: "main".into(), function: "f".into(), inputs, outputs });
    let module = lower(&module, &[&TOY], &mut Log::default())?;
    Ok(op_names(&module, module.functions()[0].body))
}

#[test]
fn calls_are_inlined() {
    assert_eq!(lowered(&[("f", &["Call:g", "Call:g"], 2), ("g", &["Exp"], 1)]), Ok(vec!["exp", "exp", "yield"]));
}

#[test]
fn every_unsupported_op_is_reported_once_with_its_place() {
    let error = lowered(&[("f", &["Foo", "Exp", "Call:g", "Call:g"], 4), ("g", &["Bar"], 1)]).unwrap_err();
    let places: Vec<String> = error.iter().map(|error| error.location().to_string()).collect();
    assert_eq!(places, ["node `Foo` (Foo) in function `f`", "node `Bar` (Bar) in function `g`"]);
}

#[test]
fn an_unused_op_matters_only_if_it_has_effects() {
    assert_eq!(lowered(&[("f", &["Exp", "Foo"], 1)]), Ok(vec!["exp", "yield"]));
    assert!(lowered(&[("f", &["Exp", "Send"], 1)]).unwrap_err().message().contains("toy.Send"));
}

#[test]
fn recursion_is_refused() {
    assert!(lowered(&[("f", &["Call:f"], 1)]).unwrap_err().message().contains("calls itself"));
}
