//! What is encoded is decoded unchanged.

use super::encode::encode_within;
use super::*;
use crate::schema::Kind;

/// A value other than the default for each of the builtin's options.
fn unusual_options(builtin: Builtin) -> Options {
    let mut options = Options::default();
    for field in builtin.options().fields {
        let setting = match field.kind {
            Kind::Flag => Setting::Flag(field.default == 0),
            Kind::Int => Setting::Int(-7),
            Kind::Long => Setting::Int(1 << 40),
            Kind::Float => Setting::Float(0.5),
            Kind::Choice(names) => names[names.len() - 1].into(),
            Kind::Subgraph => Setting::Int(1),
            Kind::Text => "text".into(),
            Kind::Bytes => Setting::Bytes(vec![0, 255]),
            Kind::Flags | Kind::Subgraphs => Setting::Ints(vec![1, 0]),
            Kind::Ints => Setting::Ints(vec![-1, 2]),
            Kind::Longs => Setting::Ints(vec![-1, 1 << 40]),
            Kind::Floats => Setting::Floats(vec![0.25]),
        };
        options.set(field.name, setting);
    }
    assert_eq!(options.check(builtin), Ok(()));
    options
}

fn model_with_everything() -> Model {
    let indices = Dimension::Compressed { segments: vec![0, 300], indices: vec![70_000] };
    let sparsity =
        Sparsity { traversal_order: vec![1, 0], block_map: vec![0], dimensions: vec![Dimension::Dense(2), indices] };
    let blocks = Some(Blocks { scales: 0, zero_points: None, size: 32 });
    let quantization = Quantization {
        min: vec![-1.0],
        max: vec![1.0],
        scales: vec![0.5],
        zero_points: vec![-3],
        dimension: 1,
        blocks,
    };
    let plain = Tensor { shape: vec![1, 2], shape_signature: Some(vec![-1, 2]), has_rank: true, ..Tensor::default() };
    let fancy = Tensor {
        name: "w".into(),
        buffer: 2,
        quantization,
        is_variable: true,
        sparsity: Some(sparsity.into()),
        ..plain.clone()
    };

    let mut operators: Vec<_> = Builtin::all().map(|it| Operator::new(it, &[0], &[1], unusual_options(it))).collect();
    operators.push(Operator {
        code: OperatorCode { builtin: Builtin::CUSTOM, custom: "Mine".into(), version: 3 },
        inputs: vec![None, Some(1)],
        intermediates: vec![0],
        custom_options: vec![1, 2, 3],
        ..operators[0].clone()
    });
    operators.last_mut().unwrap().options = Options::default();
    let main =
        Subgraph { name: "main".into(), tensors: vec![plain, fancy], inputs: vec![0], outputs: vec![1], operators };
    let signature =
        Signature { key: "go".into(), subgraph: 0, inputs: vec![("x".into(), 0)], outputs: vec![("y".into(), 1)] };
    Model {
        description: "everything".into(),
        subgraphs: vec![main, Subgraph::default()],
        signatures: vec![signature],
        metadata: vec![("note".into(), 1)],
    }
}

#[test]
fn every_field_survives_with_buffers_inside_and_outside() {
    let (model, sizes) = (model_with_everything(), [3, 2000, 0]);
    for (limit, inline) in [(u64::MAX, true), (3000, false), (10, false)] {
        let layout = encode_within(&model, &sizes, limit);
        assert_eq!(layout.inline, inline);
        let mut bytes = layout.header.clone();
        bytes.resize(layout.size as usize, 0);
        let mut expected = vec![None];
        for (&start, size) in layout.starts.iter().zip(sizes) {
            assert!(start.is_multiple_of(16));
            bytes[start as usize - 4..][..4].copy_from_slice(&(size as u32).to_le_bytes());
            expected.push(Some(start as usize..(start + size) as usize));
        }
        let (decoded, extents) = decode(&bytes).unwrap();
        assert_eq!((&decoded, extents), (&model, expected));
    }
}

#[test]
fn an_option_that_does_not_fit_its_field_is_refused() {
    let check = |name, value: Setting| Options::from([(name, value)]).check(Builtin::CONV_2D);
    assert_eq!(check("stride_w", Setting::Int(2)), Ok(()));
    assert!(check("stride_w", Setting::Int(1 << 31)).is_err());
    assert!(check("padding", "FULL".into()).is_err());
    assert!(check("axis", Setting::Int(0)).is_err());
}

#[test]
fn builtins_are_found_by_code_and_by_name() {
    for builtin in Builtin::all() {
        assert_eq!(Builtin::from_code(builtin.code()), Some(builtin));
        assert_eq!(Builtin::from_name(&builtin.name().to_lowercase()), Some(builtin));
    }
    assert_eq!(Builtin::from_code(127), None);
}
