use super::*;
use crate::corrupt;

fn read(bytes: impl AsRef<[u8]>, chosen: &[&str]) -> Result<Table> {
    Table::parse(bytes.as_ref(), &chosen.iter().map(|&name| name.into()).collect::<Vec<_>>())
}

/// The rows, as in `1 2 / 3 4`.
fn shown(table: &Table) -> String {
    let row = |i| table.row(i).iter().map(Real::readable).collect::<Vec<_>>().join(" ");
    (0..table.rows()).map(row).collect::<Vec<_>>().join(" / ")
}

#[test]
fn every_way_to_save_a_table_reads_alike() {
    for text in [
        "0.1,1.25\n-2,3",
        "0.1, 1.25\r\n-2, 3e0\r\n",
        "0.1,0x1.4p+0\r−2,+3\r",
        "\u{feff}x,y\r\n0.1,1.25\r\n\r\n,\r\n-2,3\r\n",
        "x;y\n0,1;1,25\n-2;3\n",
        "sep=;\nx;y\n0.1;1.25\n-2;3\n",
        "speed (m/s)\tangle, in rad\n0,1\t1,25\n-2\t3\n",
        "0,1 1,25\n-2 3\n",
        "# x y\n  1.0e-01   1.25\n -2.0e+00 \t3 # the last\n",
        "\"x\",\"y\"\n\"0.1\",\"1.25\"\n\"-2\", \"3\"\n",
        "\"top\nspeed\",y\n\"0,1\",\"1,25\"\n-2,3\n",
        "Measurements\n0.1,1.25\n-2,3\n",
        "Run 7 of the tests\n0.1 1.25\n-2 3\n",
        "Results, March 2024\nRuns,2 of 9,checked,twice\n\nx0,x1\n(m),(s)\n0.1,1.25\n-2,3\n",
        "Title,,\n,,\n,x,y\n,0.1,1.25\n,-2,3\n",
        "Title\twith a tab\nx,y,\n0.1,1.25,\n-2,3,\n",
        "x,y\n0.1,1.25\n# a comment, with a \"quote\nx,y\n-2,3\n",
        ",x,y\n0,0.1,1.25\n1,-2,3\n",
        ",0,1\n0,0.1,1.25\n1,-2,3\n",
        "Unnamed: 0,x,y\n7,0.1,1.25\n4,-2,3\n",
        "\"\",\"x\",\"y\"\n\"first\",0.1,1.25\n\"second\",-2,3\n",
        "\"x\" \"y\"\n\"1\" 0.1 1.25\n\"2\" -2 3\n",
    ] {
        let table = read(text, &[]).unwrap_or_else(|e| panic!("{text:?}: {e}"));
        assert_eq!(shown(&table), "0.1 1.25 / -2 3", "{text:?}");
    }
    let wide = "\u{feff}é\ty\r\n0.1\t1.25\r\n".encode_utf16();
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let table = read(wide.clone().flat_map(bytes).collect::<Vec<_>>(), &["é"]).unwrap();
        assert_eq!(shown(&table), "0.1");
    }
}

#[test]
fn small_tables() {
    for (text, columns, rows) in [
        ("5", 1, "5"),
        ("Run 1\nx\n0.5\n2\n", 1, "0.5 / 2"),
        ("0,5;\n2;\n", 1, "0.5 / 2"),
        ("0,1\n1,0\n", 2, "0 1 / 1 0"),
        (",0,1\n,2,3\n", 2, "0 1 / 2 3"),
        ("1,250;2\n", 2, "1.25 2"),
        ("x0,x1\n", 2, ""),
        ("x0\n", 1, ""),
    ] {
        let table = read(text, &[]).unwrap_or_else(|e| panic!("{text:?}: {e}"));
        assert_eq!((table.columns(), &*shown(&table)), (columns, rows), "{text:?}");
    }
}

#[test]
fn rows_know_their_lines() {
    let table = read("Title\r\n\r\n\"a\r\nb\",c\r\n1,2\r\n# note\r\n\r\n3,4", &[]).unwrap();
    assert_eq!([table.place(0), table.place(1)], ["line 5", "line 8"]);
    assert_eq!(Table::from_rows(1, vec![Real::ZERO]).unwrap().place(0), "row 1");
}

#[test]
fn the_case_of_a_name_counts_only_where_columns_differ_by_it() {
    let first = |text, name| read(text, &[name]).map(|table| table.row(0)[0].readable());
    assert_eq!(first("Zeit,Größe\n1,2\n", "GRÖßE").unwrap(), "2");
    assert_eq!(first("dT,dt\n1,2\n", "dt").unwrap(), "2");
    let doubt = first("dT,dt\n1,2\n", "DT").unwrap_err().to_string();
    assert!(doubt.contains("could be the column `dT` or `dt`"), "{doubt}");
    // The unit of the second column must not take the name of the first.
    assert_eq!(first("T,Mass\nK,t\n1,2\n", "T").unwrap(), "1");
    assert_eq!(first("T,Mass\nK,t\n1,2\n", "mass").unwrap(), "2");
}

#[test]
fn columns_are_chosen_by_name_or_number() {
    let text = ",label,x,y,notes\n0,\"a, b\",1,2,\n1,run #3,3,4,it rained; 5 mm\n";
    let table = read(text, &["y", "1"]).unwrap();
    assert_eq!((table.names().join(" "), shown(&table)), ("y x".into(), "2 1 / 4 3".into()));
    assert_eq!(shown(&read("# x y\n1 2\n", &["y"]).unwrap()), "2");
    let message = |text, chosen| read(text, chosen).unwrap_err().to_string();
    assert!(message(text, &[]).contains("line 2, column `label`: `a, b` is not a number"));
    assert!(message(text, &["z"]).contains("no column `z`; choose from `label`, `x`"));
    assert!(message("x,x\n1,2", &["x"]).contains("several columns are named `x`"));
    assert!(message("x y z\n1 2 3\n4 6\n", &["y"]).contains("line 3: 2 cells"));
    assert!(message("x,n\n1,\"a\n2,b\n3,c\"\n", &["x"]).contains("line 2: a quote is still open"));
}

#[test]
fn what_could_be_data_is_never_passed_over() {
    for (text, expected) in [
        ("O.5,1.25\n-2,3\n", "line 1, column 0: `O.5`"),
        ("x,y\nabc,1.25\n-2,3\n4,5", "line 2, column `x`: `abc`"),
        ("abc,1.25\n-2,3\n4,5", "line 1, column 0: `abc`"),
        ("0.5x\n2\n3\n", "line 1, column 0: `0.5x`"),
        ("NaN,NaN\n1,2\n", "line 1, column 0: `NaN`"),
        ("x,y\nNA,NA\n1,2\n", "line 2, column `x`: `NA`"),
        ("1,2\n#N/A,3\n", "line 2, column 0: `#N/A`"),
        ("x,y\n,1\n2,3\n4,5\n", "line 2, column `x`: the cell is empty"),
        ("x,y\n1,\n2,\n", "line 2, column `y`: the cell is empty"),
        ("0.5;1.25\n1,2\n3,4\n5,6\n", "line 1"),
        ("1\n2,3\n4,5\n", "line 2: 2 cells, where line 1 has 1"),
        ("1,2\n3,4\nTotal\n", "line 3: 1 cell, where line 1 has 2; put `# `"),
        ("\"Title\n1,2\n3,4\n", "line 1: a quote is still open"),
        ("x,y\n0,5,1,25\n", "line 1: 2 names for the 4 cells of line 2"),
        ("x y\n1 0.5 2\n2 0.7 3\n", "line 1: 2 names for the 3 cells"),
        ("1,250\t2\n", "line 1: the `,` in `1,250` could mark decimals or thousands"),
        ("1.250;2\n", "line 1: the `.` in `1.250` could mark decimals or thousands"),
        ("0,5;2\n1.5;3\n", "line 1: `0,5` has a comma, but `1.5` in line 2 has a point"),
        ("1.234,5;2\n0,5;1,25\n", "`1.234,5` has thousands separators"),
        ("a,b\nc,d\n", "no row up to here holds a number"),
        ("# nothing\n", "the table is empty"),
        ("PK\x03\x04", "archive"),
    ] {
        let message = read(text, &[]).expect_err(text).to_string();
        assert!(message.contains(expected), "{text:?}: {message}");
    }
}

#[test]
fn a_failed_formula_is_no_comment() {
    for (text, chosen, expected) in [
        ("x;y;z\n1;2;0,5\n#WERT!;3;1,5\n", &[][..], "line 3: `#WERT!`"),
        ("1,2\n#####,3\n4,5\n", &[], "line 2: `#####`"),
        ("#NV,3\n1,2\n", &[], "line 1: `#NV`"),
        ("1,2\r\n\r\n #,3\r\n", &[], "line 3: `#`"),
        ("1\t2\n#\t3\n", &[], "line 2: `#`"),
        ("1 2\n#ЗНАЧ! 3\n", &[], "line 2: `#ЗНАЧ!`"),
        ("1;2\n#¡VALOR!;#¡VALOR!\n", &[], "line 2: `#¡VALOR!`"),
        ("1,2\n#BEZUG!,\n", &[], "line 2: `#BEZUG!`"),
        ("1,2\n#wert,\"1,5\"\n", &[], "line 2: `#wert`"),
        ("x\n1\n#ZAHL!\n", &[], "line 3: `#ZAHL!`"),
        ("x,sky,y\n1,rain,2\n#NV,sun,3\n", &["x", "y"], "line 3: `#NV`"),
        ("1\t#WERT!\n2\t#WERT!\n", &[], "line 1, column 1: `#WERT!`"),
        ("x,y\nTRUE,FALSE\n1,2\n", &[], "line 2: `TRUE`"),
        ("x;y\nm;s\nWAHR;falsch\n1;2\n", &[], "line 3: `WAHR`"),
        ("x,y\n-,-\n1,2\n", &[], "line 2: `-`"),
        ("x,y\nmissing,\n1,2\n", &[], "line 2: `missing`"),
        ("x,y\nn/a,n/a\n1,2\n", &[], "line 2, column `x`: `n/a`"),
        ("True,False\n1,2\n", &[], "line 1: `True`"),
        ("name,x\nann,yes\nbob,2\n", &["x"], "line 2: `yes`"),
    ] {
        let message = read(text, chosen).expect_err(text).to_string();
        assert!(message.contains(expected), "{text:?}: {message}");
    }
}

#[test]
fn what_is_skipped_or_ambiguous_gets_a_notice_and_nothing_else_does() {
    let pandas = "line 1 was read as data; if it is a header that numbers the columns";
    for (text, rows, expected) in [
        ("x,y\n1,2\n#3,4\n# 5, 6\n", "1 2", "skipped line 3, line 4, commented out"),
        ("1 2\n# 3 4\n", "1 2", "skipped line 2, commented out"),
        ("x;y\n1;2\n#-0,5;4\n", "1 2", "skipped line 3, commented out"),
        ("1\n#2\n#3\n#4\n#5\n#6\n#7\n#8\n", "1", "line 6 and 2 more, commented out"),
        ("x,y\nm,-\n1,2\n", "1 2", "skipped line 2, taken for units or names under line 1"),
        ("Title\nx,y\n(m),[s]\n1,2\n", "1 2", "skipped line 3, taken for units"),
        ("0,1,2\n4,5,6\n", "0 1 2 / 4 5 6", pandas),
        ("0\n0.5\n2.0\n", "0 / 0.5 / 2", pandas),
        ("0,5\n-1,25\n", "0 5 / -1 25", "`0,5` in line 1 was read as two columns"),
        ("speed\n0,5\n", "0 5", "`0,5` in line 2 was read as two columns"),
        ("x,y\n1,2\n# second run, warm\n#no,more\n#####\n#note,\n#\n# run, 2\n", "1 2", ""),
        ("#x,y\n1,2.5\n#1,2,3\n", "1 2.5", ""),
        ("Title\nyes,no\n0,1\n1,0\n", "0 1 / 1 0", ""),
        ("0\n1\n# the end\n", "0 / 1", ""),
        ("1, 5\n2, 5\n", "1 5 / 2 5", ""),
        ("1,5\n2,-5\n", "1 5 / 2 -5", ""),
    ] {
        let table = read(text, &[]).unwrap_or_else(|e| panic!("{text:?}: {e}"));
        let notices = table.notices().join("\n");
        assert_eq!(shown(&table), rows, "{text:?}");
        assert_eq!(table.notices().len(), usize::from(!expected.is_empty()), "{text:?}: {notices}");
        assert!(notices.contains(expected), "{text:?}: {notices}");
    }
    for name in ["y", "s"] {
        assert_eq!(shown(&read("x,y\nm,s\n1,2\n", &[name]).unwrap()), "2");
    }
}

#[test]
fn one_long_row_does_not_slow_the_short_ones() {
    let text = format!("1{}2\n{}", ",".repeat(100_000), "1\n".repeat(100_000));
    assert!(read(text, &[]).unwrap_err().to_string().starts_with("line 2: 1 cell,"));
}

fn npy(element: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let fields =
        format!("{{'descr': {element}, 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    [npy::MAGIC, &[1, 0, fields.len() as u8, 0], fields.as_bytes(), data].concat()
}

#[test]
fn npy_types_are_exact() {
    for (element, data, expected) in [
        ("'<f2'", &[0x01, 0x80][..], "-0x1p-24"),
        ("'>f2'", &[0x3e, 0x00], "1.5"),
        ("'<f4'", &0.1f32.to_le_bytes(), "0x1.99999ap-4"),
        ("'>f8'", &0.1f64.to_be_bytes(), "0x1.999999999999ap-4"),
        ("'|i1'", &[0x80], "-128"),
        ("'|u1'", &[0x80], "128"),
        ("'|b1'", &[1], "1"),
        ("'>i2'", &(-300i16).to_be_bytes(), "-300"),
        ("'<i8'", &(i64::MIN + 1).to_le_bytes(), "-9223372036854775807"),
        ("'<u8'", &u64::MAX.to_le_bytes(), "18446744073709551615"),
    ] {
        let table = read(npy(element, "False", "(1,)", data), &[]).unwrap();
        assert_eq!(table.row(0), [expected.parse().unwrap()], "{element}");
    }
}

#[test]
fn npy_orders_and_columns() {
    let read = |order, chosen| {
        shown(&read(npy("'|u1'", order, "(2, 3)", &[1, 2, 3, 4, 5, 6]), chosen).unwrap())
    };
    assert_eq!(read("False", &[]), "1 2 3 / 4 5 6");
    assert_eq!(read("True", &[]), "1 3 5 / 2 4 6");
    assert_eq!(read("True", &["2", "0"]), "5 1 / 6 2");
}

#[test]
fn npy_refusals() {
    for (file, expected) in [
        (npy("'<f4'", "False", "(1,)", &f32::NAN.to_le_bytes()), "row 1: nan is not a finite"),
        (npy("'<c8'", "False", "(1,)", &[0; 8]), "`<c8` is not supported"),
        (npy("[('x', '<f4')]", "False", "(1,)", &[0; 4]), "named fields"),
        (npy("'|u1'", "False", "(1, 1, 1)", &[0]), "reshape it"),
        (npy("'|u1'", "False", "(2,)", &[0]), "needs 2 bytes, but the file has 1"),
        (npy("'|u1'", "False", "(4294967296, 2147483648)", &[]), "at most"),
        ([npy::MAGIC, &[2, 0, 255, 255, 255, 255]].concat(), "damaged"),
    ] {
        let message = read(file, &[]).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn written_npy_reads_back_but_only_whole() {
    assert_eq!(npy_header(u64::MAX, usize::MAX).len(), 128);
    let file = [npy_header(2, 1), [0.5, -3.0].map(f64::to_le_bytes).concat()].concat();
    assert_eq!(shown(&read(&file, &[]).unwrap()), "0.5 / -3");
    assert!((npy::MAGIC.len()..file.len()).all(|length| read(&file[..length], &[]).is_err()));
}

#[test]
fn a_corrupted_file_gives_an_error_or_a_sound_table() {
    let files = [
        b"Title\n,x,\"y z\"\r\n0,0.5,1e3 # note\n\n1,-2,0x1p-3\n".to_vec(),
        b"# a b\n\"x\" \"y\"\n\"1\" 0,5 2\n\"2\" 3 4\n".to_vec(),
        b"x;y\n0,5;1\t\n;\n2;3".to_vec(),
        npy("'<i2'", "True", "(2, 2)", &[7; 8]),
    ];
    for (n, copy) in files.iter().flat_map(|file| corrupt::copies(file, 3000)).enumerate() {
        if let Ok(table) = read(copy, &["1"][..n % 2]) {
            assert_eq!(table.rows() * table.columns(), table.cells.len());
            assert!([0, table.columns()].contains(&table.names().len()));
            assert!([0, table.rows()].contains(&table.lines.len()));
        }
    }
}
