//! Damaged files are refused or read, and never make the front end panic.

use std::fs;
use std::path::{Path, PathBuf};

use litesmith_core::{Log, lower};
use litesmith_formats::tensorflow::text::{Root, to_binary};
use litesmith_ir::{Module, Result, verify};
use litesmith_tf::{DIALECT, ImportOptions, import};

const INDEX: &str = "variables/variables.index";
const DATA: &str = "variables/variables.data-00000-of-00001";

/// `for i in 0..n { list[i] = if i < 1 { x } else { -x } }`, as TensorFlow 1 writes it. Each line is a node's name, its
/// op, its inputs, and further attributes.
const LOOP: &str = r#"
x; Placeholder; ; dtype=type:DT_FLOAT shape=shape{dim{size:2}}
n; Placeholder; ; dtype=type:DT_INT32 shape=shape{}
zero; Const; ; dtype=type:DT_INT32 value=tensor{dtype:DT_INT32}
array; TensorArrayV3; n; dtype=type:DT_FLOAT
i0; Enter; zero; frame_name=s:"f"
flow0; Enter; array:1; frame_name=s:"f"
limit; Enter; n; frame_name=s:"f" is_constant=b:true
value; Enter; x; frame_name=s:"f" is_constant=b:true
handle; Enter; array; frame_name=s:"f" is_constant=b:true
i; Merge; i0 i2; N=i:2
flow; Merge; flow0 flow2; N=i:2
more; Less; i limit;
go; LoopCond; more;
i1; Switch; i go;
flow1; Switch; flow go;
step; Identity; i1:1;
one; Const; ^step; dtype=type:DT_INT32 value=tensor{dtype:DT_INT32,int_val:1}
first; Less; step one;
sides; Switch; value first;
negated; Neg; sides;
chosen; Merge; negated sides:1; N=i:2
write; TensorArrayWriteV3; handle step chosen flow1:1;
next; AddV2; step one;
i2; NextIteration; next;
flow2; NextIteration; write;
done; Exit; flow1;
y; TensorArrayReadV3; array zero done; dtype=type:DT_FLOAT
"#;

fn graph_text(lines: &[Vec<String>]) -> String {
    let node = |fields: &Vec<String>| {
        let inputs: String = fields[2].split_whitespace().map(|input| format!("input: '{input}' ")).collect();
        let attrs =
            ["T=type:DT_FLOAT"].into_iter().chain(fields[3].split_whitespace()).filter_map(|attr| attr.split_once('='));
        let attrs: String = attrs.map(|(key, value)| format!("attr {{ key: '{key}' value {{ {value} }} }} ")).collect();
        format!("node {{ name: '{}' op: '{}' {inputs}{attrs}}}\n", fields[0], fields[1])
    };
    lines.iter().map(node).collect()
}

fn loop_lines() -> Vec<Vec<String>> {
    LOOP.trim().lines().map(|line| line.split(';').map(|field| field.trim().to_owned()).collect()).collect()
}

/// Imports and lowers, and reads every weight.
fn compile(path: &Path) -> Result<Module> {
    let source = import(path, &ImportOptions::default())?;
    assert_eq!(verify(&source), Ok(()));
    for value in source.variables.iter().filter_map(|variable| variable.initial.as_ref()) {
        value.values()?;
    }
    lower(&source, &[&DIALECT], &mut Log::default())
}

fn copy_of_digits(folder: &Path) -> PathBuf {
    let original = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/digits/saved_model");
    fs::create_dir(folder.join("variables")).unwrap();
    for file in ["saved_model.pb", INDEX, DATA] {
        fs::copy(original.join(file), folder.join(file)).unwrap();
    }
    folder.to_owned()
}

/// Compiles `model` with one byte of `file` changed, or its end cut off, and counts the refusals.
fn refusals(model: &Path, file: &Path, trials: u64) -> u64 {
    let intact = fs::read(file).unwrap();
    assert_eq!(compile(model).err(), None);
    let is_refused = |&seed: &u64| {
        let (mut rng, mut content) = (fastrand::Rng::with_seed(seed), intact.clone());
        let position = rng.usize(..content.len());
        if seed % 8 == 0 {
            content.truncate(position)
        } else {
            content[position] ^= 1 << rng.u8(..8)
        }
        fs::write(file, content).unwrap();
        compile(model).is_err()
    };
    (0..trials).filter(is_refused).count() as u64
}

#[test]
fn the_two_signatures_of_a_keras_export_share_a_function() {
    let folder = tempfile::tempdir().unwrap();
    let module = compile(&copy_of_digits(folder.path())).unwrap();
    assert_eq!((module.signatures.len(), module.functions().len()), (2, 1));
}

#[test]
fn a_damaged_saved_model_never_panics() {
    let folder = tempfile::tempdir().unwrap();
    let model = copy_of_digits(folder.path());
    assert!(refusals(&model, &model.join("saved_model.pb"), 100) > 12);
}

#[test]
fn damage_to_a_checkpoint_is_noticed() {
    for file in [INDEX, DATA] {
        let folder = tempfile::tempdir().unwrap();
        let model = copy_of_digits(folder.path());
        // The index ends in padding, and not every variable is needed.
        assert!(refusals(&model, &model.join(file), 30) > 24, "{file}");
    }
}

#[test]
fn a_damaged_graph_never_panics() {
    let folder = tempfile::tempdir().unwrap();
    let (path, text) = (folder.path().join("graph"), graph_text(&loop_lines()));
    for content in [to_binary(text.as_bytes(), Root::Graph).unwrap().to_vec(), text.into_bytes()] {
        fs::write(&path, content).unwrap();
        assert!(refusals(&path, &path, 200) > 60);
    }
}

#[test]
fn tangled_control_flow_never_panics() {
    let folder = tempfile::tempdir().unwrap();
    let (path, intact) = (folder.path().join("graph"), loop_lines());
    let mut rng = fastrand::Rng::with_seed(0);
    let mut converted = 0;
    for _ in 0..1000 {
        let mut lines = intact.clone();
        for _ in 0..rng.usize(1..3) {
            let (node, other) = (rng.usize(..lines.len()), &intact[rng.usize(..intact.len())]);
            let mut inputs: Vec<String> = lines[node][2].split_whitespace().map(str::to_owned).collect();
            match (rng.u8(..4), rng.usize(..inputs.len().max(1))) {
                (0, _) => lines[node][1] = other[1].clone(),
                (1, _) => inputs.push(format!("^{}", other[0])),
                (port, position) if position < inputs.len() => inputs[position] = format!("{}:{}", other[0], port - 2),
                _ => {}
            }
            lines[node][2] = inputs.join(" ");
        }
        fs::write(&path, graph_text(&lines)).unwrap();
        if let Ok(module) = compile(&path) {
            assert_eq!(verify(&module), Ok(()));
            converted += 1;
        }
    }
    assert!((50..900).contains(&converted), "{converted}");
}
