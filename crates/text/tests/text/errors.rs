use litesmith_text::{MAX_NESTING, Source, parse};

use crate::dialects::{STABLEHLO, TENSORFLOW};
use crate::{custom, read};

fn error(text: &str) -> String {
    parse(&Source::new("test.mlir", text)).err().unwrap_or_else(|| panic!("no error in:\n{text}")).to_string()
}

#[test]
fn an_error_shows_its_line() {
    let text = "func.func @f(%x: tensor<f32>) -> tensor<i32> {\n  return %x : tensor<i32>\n}";
    let expected = "\
error: `%x` is used as tensor<i32>, but it is tensor<f32>
  --> test.mlir:2:10
   |   return %x : tensor<i32>
   |          ^";
    assert_eq!(error(text), expected);
}

#[test]
fn a_long_line_is_cut_around_the_place() {
    let message = error(&format!("\"a.b\"() {{x = [{0} oops, {0} 1]}} : () -> ()", "\"é\", ".repeat(5000)));
    assert!(message.len() < 500 && message.contains("oops, \"é\""), "{message}");
}

#[test]
fn each_mistake_is_named() {
    let cases = [
        ("%y = core.abs %z : tensor<f32>", "`%z` is not defined"),
        ("%y = core.abs %x#1 : tensor<f32>", "`%x#1` is not defined"),
        ("%x = core.abs %x : tensor<f32>", "`%x` is defined twice"),
        ("%y = core.abs %y : tensor<f32>", "is not defined before it"),
        ("%y = core.abz %x : tensor<f32>", "there is no op `core.abz`"),
        ("%y = core.softmax %x {beta = 1.0, beta = 2.0} : tensor<f32>", "`beta` is given twice"),
        ("%y, %z = core.abs %x : tensor<f32>", "has 1 results here, but 2 are named"),
        ("%y = core.abs %x : tensor<f33>", "expected a type"),
        ("%y = core.abs %x : tensor<99999999999999999999xf32>", "this dimension is too large"),
        ("%y = core.abs %x : !nothing", "`!nothing` is not defined"),
        ("%y = core.const dense<[1, 2]> : tensor<3xi32>", "this list has 2 items, but the type calls for 3"),
        ("%y = core.const dense<256> : tensor<i8>", "no value of the type `i8`"),
        ("%y = core.const dense<1.5> : tensor<i32>", "no value of the type `i32`"),
        ("%y = core.const dense<\"0x0102\"> : tensor<3xi8>", "do not fill the type"),
        ("%y = core.const dense<1> : tensor<?xi8>", "must give all its dimensions"),
        ("%y = core.const dense<1> : tensor<4611686018427387904x4xi8>", "too many elements"),
        ("%y = core.const dense_resource<__elided__> : tensor<2xf32>", "not in the text"),
        ("%y = foo.bar %x : tensor<f32>", "the custom form of `foo.bar` is not known"),
        ("\"a.b\"(%x) : () -> ()", "has 1 operands, but 0 types"),
        ("\"a.b\"() {s = \"open} : () -> ()", "does not end on its line"),
        ("\"a.b\"()[^nowhere] : () -> ()", "there is no block `^nowhere`"),
        ("\"a.b\"() : () -> () loc(#lost)", "the location `#lost` is not defined"),
    ];
    for (line, expected) in cases {
        let message = error(&format!("func.func @f(%x: tensor<f32>) {{\n{line}\nreturn\n}}"));
        assert!(message.contains(expected) && message.contains("test.mlir:2:") && message.contains(line), "{message}");
    }
}

#[test]
fn modules_are_checked() {
    assert!(error("func.func @f() { return }\nfunc.func @f() { return }").contains("two functions `f`"));
    assert!(error("func.func @f() -> i32 { return }").contains("returns (), but the function declares (i32)"));
    assert!(error("func.func @f() {").contains("the text ends here"));
    assert!(
        error("core.variable {name = \"v\", type = tensor<f32>, initial = dense<1> : tensor<i8>}").contains("initial")
    );
    assert!(Source::from_bytes("f", &b"a\n\xFF".to_vec().into()).err().unwrap().to_string().contains("f:2:1"));
}

#[test]
fn a_newer_version_is_refused_before_its_syntax() {
    let message = error("module attributes {litesmith.version = 2} { what?! }");
    assert!(message.contains("format version 2") && message.contains("newer release"), "{message}");
}

#[test]
fn deep_nesting_is_refused() {
    let attribute = "\"a.b\"() {x = ";
    for (start, level) in [
        ("", "\"a.b\"() ({"),
        ("", "module {"),
        ("", "tf_executor.island wraps "),
        (attribute, "["),
        (attribute, "{x = "),
        (attribute, "tuple<"),
        (attribute, "tensor<"),
        (attribute, "("),
        (attribute, "#tf_type.func<@f, {x = "),
        ("\"a.b\"() : () -> () loc(", "fused["),
    ] {
        let message = error(&format!("{start}{}", level.repeat(50_000)));
        assert!(message.contains(&format!("more than {MAX_NESTING} levels")), "{level}: {message}");
    }
}

#[test]
fn aliases_cannot_blow_up() {
    let doubling: String = (0..40).map(|n| format!("#a{} = [#a{n}, #a{n}]\n", n + 1)).collect();
    assert!(error(&format!("#a0 = \"{}\"\n{doubling}", "x".repeat(500))).contains("aliases expand"));
}

#[test]
fn damaged_text_is_refused_or_printed_as_text_that_reads() {
    let mut random = fastrand::Rng::with_seed(3);
    for whole in [include_str!("version_1.mlir"), STABLEHLO, TENSORFLOW] {
        let mut refused = 0;
        for _ in 0..300 {
            let mut text = whole.to_owned();
            let at = random.usize(..text.len() - 4);
            let damage = random.choice(["", "é", "0", "-", "<", "}", "\"", "#", "%", ",", "x"]).unwrap();
            text.replace_range(at..at + random.usize(..4), damage);
            match parse(&Source::new("test.mlir", &text)) {
                Ok(module) => drop(read(&custom(&module))),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 150);
    }
}
