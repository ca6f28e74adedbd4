use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;
use crate::{Network, Property, Table};

fn packed(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn networks_properties_and_tables_may_be_gzipped() {
    let folder = tempfile::tempdir().unwrap();
    let gzipped = |content: &[u8]| {
        let path = folder.path().join("file");
        std::fs::write(&path, packed(content)).map(|()| path).unwrap()
    };
    let wave = Network::load("examples/wave.onnx").unwrap();
    for file in [read(Path::new("examples/wave.onnx")).unwrap(), wave.to_json().into()] {
        assert_eq!(Network::load(gzipped(&file)).unwrap(), wave);
    }
    let property = b"(declare-const X_0 Real)(declare-const Y_0 Real)(assert (<= 0 X_0 1))\
                     (assert (> Y_0 2))";
    assert_eq!(Property::load(gzipped(property)).unwrap().inputs(), 1);
    assert_eq!(Table::load(gzipped(b"x,y\n1,2\n3,4\n")).unwrap().rows(), 2);
}

#[test]
fn a_gzipped_file_is_unpacked_whole_or_not_at_all() {
    let both = [packed(b"first, "), packed(b"second")].concat();
    assert_eq!(unpack_within(both.clone(), 14).unwrap(), b"first, second");
    assert!(unpack_within(both, 13).unwrap_err().to_string().contains("must be smaller"));
    let whole = packed(b"some content");
    assert_eq!([&whole[..], b"some content"].map(unpacked_length), [Some(12), None]);
    for length in 2..whole.len() {
        let message = unpack_within(whole[..length].into(), 99).unwrap_err().to_string();
        assert!(message.contains("cut short"), "{message}");
    }
}
