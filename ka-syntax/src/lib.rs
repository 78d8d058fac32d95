//! The syntax tree that ka's macros hand to its runtime.
//!
//! A macro sees no types, so the tree has none. Where lowering needs one it names a [`Site`], and rustc's inference
//! fills that in. The tree travels as a byte string, which costs rustc far less than an expression that builds it.

mod pattern;
mod primitive;

pub use pattern::{Binding, Pattern, RecordPath, Sequence};
pub use primitive::Primitive;
use serde::{Deserialize, Serialize};

/// A place in a function's list of tags: types, constants and callees that only rustc knows.
pub type Site = u32;
/// A variable. Each binding of a function has its own number.
pub type Local = u32;
/// A loop or labelled block of a function.
pub type Target = u32;

/// A function's parameters and body.
#[derive(Debug, Serialize, Deserialize)]
pub struct Function {
    /// Its name.
    pub name: String,
    /// Each parameter's name, for messages, and its pattern.
    pub params: Vec<(String, Pattern)>,
    /// The line and the text of each condition, for messages.
    pub conditions: Vec<(u32, String)>,
    /// Its body.
    pub body: Expr,
}

impl Function {
    /// The bytes that a macro emits.
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("every tree can be encoded")
    }

    /// The tree that [`encode`](Self::encode) was given.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}

/// An expression and its line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expr {
    /// What it is.
    pub kind: Box<ExprKind>,
    /// The line, from 1.
    pub line: u32,
}

/// Rust's expressions, with names resolved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ExprKind {
    /// A literal, and where to find its type.
    Literal(Literal, LiteralType),
    /// A variable.
    Local(Local),
    /// A constant, a static or a unit variant, which the host evaluates.
    Constant(Site),
    /// A function as a value.
    Function(Site),
    /// A unary or binary operator other than a comparison, which is a call of its trait's method.
    Operator(Site, Vec<Expr>),
    /// A comparison, whose method takes both sides by reference.
    Compare(Site, Expr, Expr),
    /// A binary operator whose operands the text shows to be primitives, so that it needs no site.
    BuiltIn {
        /// The name of its trait's method.
        method: String,
        /// Its operands.
        operands: [Expr; 2],
        /// Whether neither is a reference or of a generic type.
        is_concrete: bool,
    },
    /// `&&`.
    And(Expr, Expr),
    /// `||`.
    Or(Expr, Expr),
    /// `=`, whose left side may destructure.
    Assign(Pattern, Expr),
    /// `+=` and its kin.
    Compound(Site, Expr, Expr),
    /// `as`; the site has the result's type.
    Cast(Site, Expr),
    /// `*`; the site has the operand's type.
    Deref(Site, Expr),
    /// `&`, or `&mut` if true.
    Borrow(bool, Expr),
    /// A named or numbered field.
    Field(Expr, String),
    /// `base[index]`.
    Index(Site, Expr, Expr),
    /// A tuple.
    Tuple(Vec<Expr>),
    /// An array.
    Array(Vec<Expr>),
    /// `[value; length]`; the site has the length.
    Repeat(Site, Expr),
    /// A struct, a variant or a range.
    Record {
        /// Its type.
        site: Site,
        /// The struct or the variant.
        path: RecordPath,
        /// The fields, in the order in which they are evaluated.
        fields: Vec<(String, Expr)>,
        /// What follows `..`.
        rest: Option<Expr>,
    },
    /// A call of a function by its path.
    Call(Site, Vec<Expr>),
    /// A method call, with the receiver before any adjustment.
    Method(Site, Expr, Vec<Expr>),
    /// A call of a closure or another function value. A site says whether it runs as a copy, as an `FnOnce` may.
    CallValue(Option<Site>, Expr, Vec<Expr>),
    /// A closure.
    Closure(std::rc::Rc<Closure>),
    /// Statements and the value that follows them.
    Block(Vec<Stmt>, Option<Expr>),
    /// A block that `break` can leave.
    Labelled(Target, Expr),
    /// `if`.
    If(Expr, Expr, Option<Expr>),
    /// `let` in a condition.
    Let(Pattern, Expr),
    /// `match`.
    Match(Expr, Vec<Arm>),
    /// `loop`, and `while` written with it.
    Loop(Target, Expr),
    /// `for`.
    For {
        /// What `break` and `continue` name.
        target: Target,
        /// Binds each item.
        pattern: Pattern,
        /// The iterator.
        items: Expr,
        /// One pass.
        body: Expr,
        /// Whether `#[unroll]` is on it.
        unroll: bool,
    },
    /// `break`.
    Break(Target, Option<Expr>),
    /// `continue`.
    Continue(Target),
    /// `return`.
    Return(Option<Expr>),
    /// `?`; the site has the types of the operand and of what it returns.
    Try(Site, Expr),
    /// Faults with the message unless the condition holds. Without a condition it always does.
    Assert(Option<Expr>, Format),
    /// Prints the message.
    Print(Stream, Format),
}

/// A number or a truth value, as written.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Literal {
    /// `true` or `false`.
    Bool(bool),
    /// An integer, with its sign.
    Integer(i128),
    /// A float, rounded from its digits once for each type.
    Float(f32, f64),
}

/// Where a literal's type comes from.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum LiteralType {
    /// Its suffix.
    Known(Primitive),
    /// A site of its own.
    Site(Site),
    /// The site of the operator that has it as its first (0) or second (1) operand.
    Operand(Site, u8),
    /// The other operand of a [`ExprKind::BuiltIn`].
    Beside,
    /// The cast round it, whose type it takes if that is of its kind.
    Cast(Site),
}

/// A statement.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stmt {
    /// `let`, with its `else` block.
    Let(Pattern, Expr, Option<Expr>),
    /// A variable with no value yet; the site has its type.
    Declare(Local, Site),
    /// An expression whose value is dropped.
    Expr(Expr),
}

/// One arm of a `match`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arm {
    /// What it matches.
    pub pattern: Pattern,
    /// Its `if`.
    pub guard: Option<Expr>,
    /// Its value.
    pub body: Expr,
}

/// A closure.
#[derive(Debug, Serialize, Deserialize)]
pub struct Closure {
    /// Whether it is `move`.
    pub moves: bool,
    /// The variables from outside that it uses.
    pub captures: Vec<Capture>,
    /// Its parameters.
    pub params: Vec<Pattern>,
    /// The variables that those bind, with their names, for messages.
    pub names: Vec<(Local, String)>,
    /// Its body.
    pub body: Expr,
}

/// A variable from outside that a closure uses.
#[derive(Debug, Serialize, Deserialize)]
pub struct Capture {
    /// The variable.
    pub local: Local,
    /// Whether it is `mut`.
    pub mutable: bool,
    /// Whether the closure may change it, other than by calling a method.
    pub may_change: bool,
    /// The methods that the closure calls on it or on its parts.
    pub receiver_at: Vec<Site>,
}

/// A message that the host formats from values of the device.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Format {
    /// Has the function that formats it.
    pub site: Site,
    /// The values, each with a site that has its type.
    pub arguments: Vec<(Site, Expr)>,
}

/// Where printed text goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    /// Standard output.
    Out,
    /// Standard error.
    Error,
}
