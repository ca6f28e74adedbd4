//! The ways in which a model stores tensors.

use half::{bf16, f16};

use super::*;
use crate::onnx::proto::{Entry, Sparse};

#[test]
fn tensors_are_exact_in_every_storage() {
    let (half, brain) = (f16::from_f32(-0.1), bf16::from_f32(-0.1));
    let of = |element| empty("c", element, &[1]);
    for (typed, raw, expected) in [
        (
            Tensor { int32_data: vec![half.to_bits().into()], ..of(Element::Fp16) },
            &half.to_le_bytes()[..],
            "-0x1.998p-4",
        ),
        (
            Tensor { int32_data: vec![brain.to_bits().into()], ..of(Element::Bf16) },
            &brain.to_le_bytes(),
            "-0x1.9ap-4",
        ),
        (floats("c", &[1], &[0.1]), &0.1f32.to_le_bytes(), "0x1.99999ap-4"),
        (
            Tensor { double_data: vec![0.1], ..of(Element::Fp64) },
            &0.1f64.to_le_bytes(),
            "0x1.999999999999ap-4",
        ),
    ] {
        let element = Element::numbered(typed.data_type.into()).unwrap();
        for tensor in [typed, Tensor { raw_data: raw.into(), ..of(element) }] {
            let mut model = model(&[1], &["y = Mul x c"], &[tensor]);
            graph_of(&mut model).input = vec![declare("x", element, [Some(1)])];
            let network = load(&model).unwrap();
            assert_eq!(network.graph.layers[0].neurons[0].weights, [expected.parse().unwrap()]);
            assert_eq!(network.arithmetic, element.format().map(Into::into));
        }
    }
}

#[test]
fn external_data_stays_in_the_folder() {
    let root = tempfile::tempdir().unwrap();
    let (folder, outside) = (root.path().join("model"), root.path().join("outside"));
    std::fs::create_dir(&folder).unwrap();
    for path in [&folder.join("data"), &outside] {
        std::fs::write(path, [1., 2., 3.].map(f32::to_le_bytes).concat()).unwrap();
    }
    let load = |location: &str, offset: &str| {
        let entries = [("location", location), ("offset", offset), ("length", "8")];
        let tensor = Tensor {
            data_location: Tensor::EXTERNAL,
            external_data: entries.map(|(k, v)| Entry { key: k.into(), value: v.into() }).into(),
            ..empty("c", Element::Fp32, &[2])
        };
        let network = import(&model(&[2], &["y = MatMul x c"], &[tensor]).encode_to_vec(), &folder);
        network.map_or_else(|e| e.to_string(), |network| shown(&network))
    };
    assert_eq!(load("./data", "4"), "None(2x0 3x1)");
    assert!(load("data", "5").contains("cut short"));
    assert!(load("data", "-1").contains("not a number"));
    assert!(load("absent", "0").contains("keep it beside the model"));
    assert!(load(".", "0").contains("not a regular file"));
    assert!(load("../outside", "0").contains("outside the model's folder"));
    assert!(load(outside.to_str().unwrap(), "0").contains("outside the model's folder"));
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside, folder.join("link")).unwrap();
        assert!(load("link", "0").contains("outside the model's folder"));
    }
}

/// The numbers of a stored list, as the outputs of a model.
fn read(stored: Tensor) -> Vec<f64> {
    let nodes = ["wide = Cast c to=1", "y = Concat wide x axis=0"];
    let mut numbers = outputs(&load(&model(&[1], &nodes, &[stored])).unwrap(), "", &[0.0]);
    numbers.pop();
    numbers
}

#[test]
fn small_types_are_unpacked() {
    use Element::*;
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    for (element, bytes, expected) in [
        (E4m3fn, &[0x01, 0x7e, 0xff][..], [2f64.powi(-9), 448.0, nan]),
        (E4m3fnuz, &[0x01, 0xff, 0x80], [2f64.powi(-10), -240.0, nan]),
        (E5m2, &[0x7b, 0xfc, 0x7d], [57344.0, -inf, nan]),
        (E5m2fnuz, &[0x40, 0x7f, 0x80], [1.0, 57344.0, nan]),
        (E2m1fn, &[0xf1, 0x03], [0.5, -6.0, 1.5]),
        (E2m3fn, &[0xc1, 0x8f, 0x00], [0.125, -7.5, 1.0]),
        (Int8, &[0xff, 0x80, 0x7f], [-1.0, -128.0, 127.0]),
        (Uint8, &[0xff, 0x80, 0x00], [255.0, 128.0, 0.0]),
    ] {
        let mut forms = vec![Tensor { raw_data: bytes.into(), ..empty("c", element, &[3]) }];
        if element != E2m3fn {
            let int32_data = bytes.iter().map(|&byte| byte.into()).collect();
            forms.push(Tensor { int32_data, ..empty("c", element, &[3]) });
        }
        for stored in forms {
            assert_eq!(format!("{:?}", read(stored)), format!("{expected:?}"), "{element}");
        }
    }
}

#[test]
fn a_sparse_tensor_has_real_zeros() {
    let with = |indices| {
        let mut model = model(&[2], &["y = MatMul x c"], &[]);
        let values = Some(floats("c", &[2], &[5., 6.]));
        let sparse = Sparse { values, indices: Some(indices), dims: vec![2, 2] };
        graph_of(&mut model).sparse_initializer.push(sparse);
        load(&model).map_or_else(|e| e.to_string(), |network| shown(&network))
    };
    assert_eq!(with(ints("", &[2], &[1, 2])), "None(0x0 6x1, 5x0 0x1)");
    assert_eq!(with(ints("", &[2, 2], &[0, 1, 1, 0])), "None(0x0 6x1, 5x0 0x1)");
    assert!(with(ints("", &[2], &[1, 1])).contains("element 1 twice"));
    assert!(with(ints("", &[2], &[1, 4])).contains("out of range"));
    assert!(with(ints("", &[1], &[1])).contains("indices of shape [1]"));
}
