//! Stored files of several versions must open, and no damage to them may cause a panic.

use litesmith_ir::{Module, OpId};
use litesmith_tensor::Bytes;

/// Each holds `network` of `tests/test_stablehlo_files.py`.
const FILES: [&[u8]; 2] = [
    include_bytes!("../../../tests/stored/artifact-0.9.mlirbc"),
    include_bytes!("../../../tests/stored/jax-export-0.10.bin"),
];

fn ops<'m>(module: &'m Module, name: &'m str) -> impl Iterator<Item = OpId> + 'm {
    module.all_ops().into_iter().filter(move |&op| module.kind(op).full_name() == name)
}

#[test]
fn stored_files_open_with_their_weights_unread() {
    for file in FILES {
        assert!(litesmith_hlo::recognizes(file));
        let module = litesmith_hlo::import(Bytes::from_static(file)).unwrap();
        assert_eq!(module.signatures[0].inputs, ["image", "rows"]);
        let attrs = |op| &module.source_op(op).unwrap().attrs;
        let convolution = attrs(ops(&module, "stablehlo.convolution").next().unwrap());
        assert_eq!(convolution.get::<Vec<i64>>("window_strides").unwrap(), [1, 2]);
        let mut constants = ops(&module, "stablehlo.constant").map(|op| attrs(op).get("value").unwrap());
        let weights = constants.find(|value: &litesmith_ir::Constant| value.shape() == [4, 3]).unwrap();
        assert!(weights.as_tensor().is_none());
    }
}

#[test]
fn an_artifact_that_is_cut_off_is_refused() {
    for length in 0..FILES[0].len() {
        assert!(litesmith_hlo::import(Bytes::from_static(&FILES[0][..length])).is_err(), "{length}");
    }
}

#[test]
fn damage_gives_an_error_or_a_module_that_prints() {
    let (mut rng, mut refusals) = (fastrand::Rng::with_seed(1), 0);
    for file in FILES.iter().cycle().take(600) {
        let mut bytes = file.to_vec();
        for _ in 0..rng.usize(1..3) {
            let position = rng.usize(..bytes.len());
            bytes[position] = if rng.bool() { rng.u8(..) } else { bytes[position] ^ (1 << rng.u8(..8)) };
        }
        match litesmith_hlo::import(bytes.into()) {
            Ok(module) => drop(litesmith_text::print(&module, Default::default())),
            Err(_) => refusals += 1,
        }
    }
    assert!(refusals > 100, "{refusals}");
}
