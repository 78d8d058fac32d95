//! Every operation on every type, at the edge values.
//!
//! One kernel fills a table for one operand type. A row is an operation, and a column a choice of its inputs.

use ka_runtime::ir::BinaryOp::{self, *};
use ka_runtime::ir::CompareOp::{self, *};
use ka_runtime::ir::Conversion::*;
use ka_runtime::ir::UnaryOp::{self, *};
use ka_runtime::ir::{Layout, Op, StmtKind, Type, Value};

use crate::job::{Draft, Job, element, row};
use crate::reference::arithmetic;
use crate::target::{Target, number_types, targets};
use crate::values::{Contents, edges, same, stored};

/// Three operands of the table's type, and a condition.
type Inputs = [u64; 4];
const CONDITION: usize = 3;

/// The operations on operands of type `ty`, with their results' types. Operand number `n` stands for input `n`.
pub fn operations(ty: Type, numbers: &[Type]) -> Vec<(Op, Type)> {
    const ON_INTEGERS: [BinaryOp; 17] = [
        Add,
        Sub,
        Mul,
        Div,
        DivUnsigned,
        Rem,
        RemUnsigned,
        Min,
        Max,
        MinUnsigned,
        MaxUnsigned,
        And,
        Or,
        Xor,
        Shl,
        Shr,
        ShrUnsigned,
    ];
    let (unary, binary, compare): (&[UnaryOp], &[BinaryOp], &[CompareOp]) = match ty {
        Type::Bool => (&[Not], &[And, Or, Xor], &[]),
        Type::I32 | Type::I64 => {
            (&[Not, CountOnes, LeadingZeros, ReverseBits], &ON_INTEGERS, &[Eq, Ne, Lt, Le, LtUnsigned, LeUnsigned])
        }
        _ => (&[Neg, Abs, Sqrt, Floor, Ceil, Trunc, RoundEven], &[Add, Sub, Mul, Div], &[Eq, Ne, Lt, Le]),
    };
    let [a, b, c, condition] = [0, 1, 2, CONDITION].map(Value::new);
    let mut all = vec![(Op::Select(condition, a, b), ty)];
    all.extend(unary.iter().map(|&op| (Op::Unary(op, a), ty)));
    all.extend(binary.iter().map(|&op| (Op::Binary(op, a, b), ty)));
    all.extend(compare.iter().map(|&op| (Op::Compare(op, a, b), Type::Bool)));
    all.extend((ty == Type::I32).then_some((Op::Binary(MulHigh, a, b), ty)));
    all.extend(ty.is_float().then_some((Op::Fma(a, b, c), ty)));
    for &to in numbers.iter().filter(|&&to| to != ty && ty != Type::Bool) {
        let conversions = match (ty, to) {
            (Type::I32, Type::I64) => vec![SignExtend, ZeroExtend],
            (Type::I64, Type::I32) => vec![Truncate],
            _ if ty.is_integer() => vec![SignedToFloat, UnsignedToFloat],
            _ if to.is_integer() => vec![FloatToSigned, FloatToUnsigned],
            _ => vec![FloatToFloat],
        };
        let bitcast = (ty.bits() == to.bits()).then_some(Bitcast);
        all.extend(conversions.into_iter().chain(bitcast).map(|conversion| (Op::Convert(conversion, a), to)));
    }
    all
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    /// Each item loads the inputs of one column.
    Memory,
    /// Each launch is given the inputs of one column.
    Params,
    /// As `Memory`, but one operand of each row is a constant.
    Constant,
}

#[derive(Clone, Copy)]
struct Row {
    op: Op,
    result: Type,
    /// An input that is replaced, and the constant in its place.
    constant: Option<(Value, u64)>,
}

struct OperationTable<'a> {
    target: &'a Target,
    ty: Type,
    source: Source,
    numbers: Vec<Type>,
    rows: Vec<Row>,
    columns: Vec<Inputs>,
}

impl<'a> OperationTable<'a> {
    fn new(target: &'a Target, ty: Type, source: Source) -> Self {
        let (edges, numbers) = (edges(ty), number_types(target.limits()));
        let mut rows = Vec::new();
        for (op, result) in operations(ty, &numbers) {
            if source != Source::Constant {
                rows.push(Row { op, result, constant: None });
            } else if op.operands().count() > 1 {
                for input in op.operands().filter(|input| input.index() != CONDITION) {
                    rows.extend(edges.iter().map(|&bits| Row { op, result, constant: Some((input, bits)) }));
                }
            }
        }
        let mut columns = Vec::new();
        for (i, &a) in edges.iter().enumerate() {
            for (j, &b) in edges.iter().enumerate().filter(|&(j, _)| source != Source::Constant || j == i) {
                // Adding the negated product leaves just the rounding error, which an unfused `Fma` loses.
                let cancels = ty.is_float() && j % 2 == 0;
                let c = if cancels { Neg.apply(ty, Mul.apply(ty, a, b)) } else { edges[(i + 3 * j) % edges.len()] };
                columns.push([a, b, c, ((i + j / 2) % 2) as u64]);
            }
        }
        Self { target, ty, source, numbers, rows, columns }
    }

    fn input_type(&self, input: usize) -> Type {
        if input == CONDITION { Type::Bool } else { self.ty }
    }

    /// The number of the buffer that takes results of a type.
    fn output(&self, ty: Type) -> usize {
        self.numbers.iter().position(|&number| stored(number) == stored(ty)).unwrap()
    }

    fn job(&self) -> Job {
        let (width, in_params) = (self.columns.len(), self.source == Source::Params);
        let mut draft = Draft::new("operations", row(if in_params { 1 } else { width }), self.target.limits());
        let results = |&ty| Contents::new(Layout::of([stored(ty)]), self.rows.len() * width, |_, _| 0x5a5a_5a5a);
        let outputs: Vec<_> = self.numbers.iter().map(|ty| draft.buffer("results", true, results(ty))).collect();
        let column = if in_params { draft.ir.value(Type::I32, Op::Param(4)) } else { draft.position };
        let inputs = [0, 1, 2, CONDITION].map(|input| {
            let ty = self.input_type(input);
            let word = if in_params {
                draft.ir.value(stored(ty).value_type(), Op::Param(input as u32))
            } else {
                let contents = Contents::new(Layout::of([stored(ty)]), width, |column, _| self.columns[column][input]);
                let buffer = draft.buffer("input", false, contents);
                draft.ir.load(element(buffer, column, 0))
            };
            if ty == Type::Bool { draft.ir.compare_with(Ne, word, 0) } else { word }
        });
        let ir = &mut draft.ir;
        for (number, row) in self.rows.iter().enumerate() {
            let op = row.op.map_operands(|input| match row.constant {
                Some((replaced, bits)) if replaced == input => ir.constant(self.ty, bits),
                _ => inputs[input.index()],
            });
            let mut result = ir.value(row.result, op);
            if row.result == Type::Bool {
                let [one, zero] = [1, 0].map(|bits| ir.constant(Type::I32, bits));
                result = ir.select(result, one, zero);
            }
            ir.push(StmtKind::Store(element(outputs[self.output(row.result)], column, number * width), result));
        }
        let params = |(column, inputs): (usize, &Inputs)| inputs.iter().copied().chain([column as u64]).collect();
        draft.finish(if in_params { self.columns.iter().enumerate().map(params).collect() } else { vec![vec![]] })
    }

    /// Runs the table, and describes each wrong result.
    fn mistakes(&self) -> Vec<String> {
        let Self { target: Target { name, backend, .. }, ty, source, .. } = self;
        let outcome = self.job().run(&**backend).unwrap_or_else(|error| panic!("{name}, {ty}, {source:?}: {error}"));
        let mut mistakes = Vec::new();
        for (number, row) in self.rows.iter().enumerate() {
            let results = &outcome.contents[self.output(row.result)];
            for (column, mut inputs) in self.columns.iter().copied().enumerate() {
                if let Some((replaced, bits)) = row.constant {
                    inputs[replaced.index()] = bits;
                }
                let operand = |input: Value| (self.input_type(input.index()), inputs[input.index()]);
                let expected = arithmetic(row.op, row.result, operand);
                let actual = results.get(number * self.columns.len() + column, results.layout.fields[0]);
                let is_right = same(row.result, actual, expected)
                    || is_unspecified(row.op, *ty, inputs)
                    || !self.target.has_exact_floats() && wgsl_allows(row, *ty, inputs, expected, actual);
                if !is_right {
                    let op = row.op;
                    mistakes.push(format!("{name}: {ty} {op:?} of {inputs:x?} gave {actual:#x}, not {expected:#x}"));
                }
            }
        }
        mistakes
    }
}

fn is_unspecified(op: Op, ty: Type, [a, b, ..]: Inputs) -> bool {
    match op {
        Op::Binary(Div | Rem, ..) if ty.is_integer() => b == 0 || (a, b) == (1 << (ty.bits() - 1), ty.mask()),
        Op::Binary(DivUnsigned | RemUnsigned, ..) => b == 0,
        _ => false,
    }
}

/// WGSL may flush subnormals, lose the sign of zero and round a few places off, and promises no arithmetic on
/// infinities and NaNs. Comparisons and casts to integers must be right for those all the same.
fn wgsl_allows(row: &Row, ty: Type, inputs: Inputs, expected: u64, actual: u64) -> bool {
    let normal = |ty| match ty {
        Type::F32 => f32::MIN_POSITIVE.into()..=f32::MAX.into(),
        _ => f64::MIN_POSITIVE..=f64::MAX,
    };
    let is_plain = |ty, x: f64| x == 0.0 || normal(ty).contains(&x.abs());
    let is_float = |input: &Value| ty.is_float() && input.index() != CONDITION;
    let operands: Vec<f64> = row.op.operands().filter(is_float).map(|input| ty.float(inputs[input.index()])).collect();
    if operands.iter().any(|&x| x.is_finite() && !is_plain(ty, x)) {
        return true;
    }
    if !row.result.is_float() {
        return false;
    }
    let (expected, actual) = (row.result.float(expected), row.result.float(actual));
    let scale = match row.op {
        Op::Binary(Div, ..) if !is_plain(ty, operands[1].recip()) => return true,
        Op::Fma(..) if !is_plain(ty, operands[0] * operands[1]) => return true,
        Op::Fma(..) => expected.abs().max((operands[0] * operands[1]).abs()),
        Op::Binary(..) | Op::Unary(Sqrt, _) | Op::Convert(..) => expected.abs(),
        _ => 0.0,
    };
    let epsilon = if row.result == Type::F32 { f32::EPSILON.into() } else { f64::EPSILON };
    let is_promised = is_plain(row.result, expected) && operands.iter().all(|x| x.is_finite());
    !is_promised || (actual - expected).abs() <= 4.0 * epsilon * scale
}

fn check(source: Source) {
    let mut mistakes = Vec::new();
    for target in targets() {
        for ty in number_types(target.limits()).into_iter().chain([Type::Bool]) {
            mistakes.extend(OperationTable::new(target, ty, source).mistakes());
        }
    }
    let first = mistakes[..mistakes.len().min(40)].join("\n");
    assert!(mistakes.is_empty(), "{} wrong results, among them:\n{first}", mistakes.len());
}

#[test]
fn operands_from_memory() {
    check(Source::Memory);
}

#[test]
fn operands_from_params() {
    check(Source::Params);
}

#[test]
fn constant_operands() {
    check(Source::Constant);
}
