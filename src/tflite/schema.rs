//! The tables of a `.tflite` file, which is a FlatBuffer. A field is known by its place in TensorFlow
//! Lite's `schema.fbs`. Each is checked as it is read.

use planus::errors::ErrorKind;
use planus::{SliceWithStartOffset, TableRead, Vector, VectorRead, VectorReadInner, table_reader};

use crate::error::{Error, Result, refuse};
use crate::onnx::Element;

/// The names of the built-in operators, in the order of their codes.
const OPERATORS: &str = "\
    ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE \
    EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D \
    LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 \
    RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS \
    SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER \
    BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE \
    UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT \
    LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG \
    PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE \
    EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD \
    REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV \
    REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU \
    SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE \
    RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE \
    NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM \
    BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D \
    IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL \
    CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS \
    RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE \
    RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 \
    UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT";

/// Any table. One that is left out has the default in each field.
#[derive(Clone, Copy, Default)]
pub(super) struct Table<'a>(Option<table_reader::Table<'a>>);

pub(super) struct Model<'a> {
    bytes: &'a [u8],
    root: Table<'a>,
    /// Any other subgraph is the body of an operator that isn't supported.
    graph: Table<'a>,
}

pub(super) struct Operator<'a> {
    pub name: &'a str,
    /// Tensors, or -1 for one that is left out.
    pub inputs: Vec<i32>,
    pub outputs: Vec<i32>,
    pub options: Table<'a>,
}

pub(super) struct Stored<'a> {
    pub name: &'a str,
    pub shape: Vec<i64>,
    pub element: Element,
    /// Empty unless it is a constant.
    pub data: &'a [u8],
    /// Empty unless it is quantized. With several, they lie along `axis`.
    pub scales: Vec<f32>,
    pub zero_points: Vec<i64>,
    pub axis: i32,
}

impl<'a> Model<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let whole = SliceWithStartOffset { buffer: bytes, offset_from_start: 0 };
        let root = <Table as TableRead>::from_buffer(whole, 0).map_err(|_| damaged())?;
        match root.get(0, 0u32)? {
            3 => Ok(Self { bytes, root, graph: root.member(2, 0)? }),
            version => refuse!("its schema has version {version}, and only 3 is known"),
        }
    }

    pub fn inputs(&self) -> Result<Vec<i32>> {
        self.graph.list(1)
    }

    pub fn outputs(&self) -> Result<Vec<i32>> {
        self.graph.list(2)
    }

    /// The number of operators, which stand in the order in which they run.
    pub fn operators(&self) -> Result<usize> {
        Ok(self.graph.field::<Vector<u32>>(3)?.map_or(0, Vector::len))
    }

    pub fn operator(&self, index: usize) -> Result<Operator<'a>> {
        let table = self.graph.member(3, index)?;
        let kind = self.root.member(1, table.get(0, 0u32)? as usize)?;
        // The first field was too small for newer codes.
        let code = i32::from(kind.get(0, 0i8)?).max(kind.get(3, 0)?);
        let name =
            match usize::try_from(code).ok().and_then(|k| OPERATORS.split_whitespace().nth(k)) {
                Some("CUSTOM") => "a custom operator",
                name => name.unwrap_or("an operator of a newer schema"),
            };
        let options = table.get(4, Table::default())?;
        Ok(Operator { name, inputs: table.list(1)?, outputs: table.list(2)?, options })
    }

    pub fn tensor(&self, index: i32) -> Result<Stored<'a>> {
        let table = self.graph.member(0, index as usize)?;
        let element = match table.get(1, 0i8)? {
            0 => Element::Fp32,
            1 => Element::Fp16,
            2 => Element::Int32,
            3 => Element::Uint8,
            4 => Element::Int64,
            9 => Element::Int8,
            _ => {
                refuse!("a tensor is neither of floats nor of 8-bit codes; convert to fp32 or int8")
            }
        };
        if table.get(5, false)? || table.field::<Table>(6)?.is_some() || table.get(10, 0u32)? != 0 {
            refuse!(
                "a tensor is a variable, is sparse, or lies in another file, which is not supported"
            );
        }
        let coding = table.get(4, Table::default())?;
        if coding.get(4, 0u8)? != 0 {
            refuse!("a tensor is quantized in blocks or in a custom way, which is not supported");
        }
        Ok(Stored {
            name: table.get(3, "")?,
            shape: table.list::<i32>(0)?.into_iter().map(i64::from).collect(),
            element,
            data: self.buffer(table.get(2, 0u32)? as usize)?,
            scales: coding.list(2)?,
            zero_points: coding.list(3)?,
            axis: coding.get(6, 0)?,
        })
    }

    /// A large model keeps its data after the FlatBuffer. The first buffer is always empty.
    fn buffer(&self, index: usize) -> Result<&'a [u8]> {
        let table = if index == 0 { Table::default() } else { self.root.member(4, index)? };
        match (table.get(1, 0u64)? as usize, table.get(2, 0u64)? as usize) {
            (0 | 1, _) => table.get(0, &[][..]),
            (offset, size) => {
                self.bytes.get(offset..offset.saturating_add(size)).ok_or_else(damaged)
            }
        }
    }
}

impl<'a> Table<'a> {
    pub fn get<T: TableRead<'a>>(self, place: usize, default: T) -> Result<T> {
        Ok(self.field(place)?.unwrap_or(default))
    }

    fn field<T: TableRead<'a>>(self, place: usize) -> Result<Option<T>> {
        self.0.map_or(Ok(None), |table| table.access(place, "", "").map_err(|_| damaged()))
    }

    fn list<T: VectorRead<'a>>(self, place: usize) -> Result<Vec<T>> {
        Ok(self.field::<Vector<T>>(place)?.into_iter().flatten().collect())
    }

    /// One of a list of tables.
    fn member(self, place: usize, index: usize) -> Result<Self> {
        let tables = self.field::<Vector<planus::Result<Self>>>(place)?;
        tables.and_then(|all| all.get(index)?.ok()).ok_or_else(damaged)
    }
}

impl<'a> TableRead<'a> for Table<'a> {
    fn from_buffer(
        buffer: SliceWithStartOffset<'a>,
        offset: usize,
    ) -> std::result::Result<Self, ErrorKind> {
        table_reader::Table::from_buffer(buffer, offset).map(Some).map(Self)
    }
}

impl<'a> VectorReadInner<'a> for Table<'a> {
    type Error = planus::Error;
    const STRIDE: usize = 4;

    /// It relies on nothing: every offset is checked.
    unsafe fn from_buffer(buffer: SliceWithStartOffset<'a>, offset: usize) -> planus::Result<Self> {
        TableRead::from_buffer(buffer, offset).map_err(|e| e.with_error_location("", "", offset))
    }
}

pub(super) fn damaged() -> Error {
    Error::input("the .tflite file is damaged; was it cut short?")
}
