//! Finds whether a trait is in scope, for those whose twins always are.
//!
//! The macros call its method on a [`Witness`], which has that of [`Missing`] if it is not.

use std::cell::Cell;
use std::ops::{Add, AddAssign, Deref, Div, DivAssign, Index, IndexMut, Mul, MulAssign, Neg, Not, Rem, Sub, SubAssign};

/// Notes a call of a trait's method.
pub struct Witness<'a>(&'a Cell<bool>, ());

/// Has a method for each of the traits' methods.
pub struct Missing;

impl Deref for Witness<'_> {
    type Target = Missing;

    fn deref(&self) -> &Missing {
        &Missing
    }
}

/// Whether a closure calls a trait's method.
pub fn is_imported(call: fn(Witness)) -> bool {
    let is_called = Cell::new(false);
    call(Witness(&is_called, ()));
    is_called.get()
}

macro_rules! witnessed {
    ($($name:ident$(<$operand:ty>)? $(type $output:ident)? fn $method:ident($this:ty) $(-> $result:ty)?;)*) => {$(
        impl $name$(<$operand>)? for Witness<'_> {
            $(type $output = ();)?

            fn $method(self: $this $(, _: $operand)?) $(-> $result)? {
                self.0.set(true);
                $(let result: $result = witnessed!(@unit self $method); result)?
            }
        }

        #[allow(missing_docs, clippy::should_implement_trait)]
        impl Missing {
            pub fn $method(&self $(, _: $operand)?) {}
        }
    )*};
    (@unit $this:ident index) => { &$this.1 };
    (@unit $this:ident index_mut) => { &mut $this.1 };
}

witnessed! {
    Add<()> type Output fn add(Self); AddAssign<()> fn add_assign(&mut Self);
    Sub<()> type Output fn sub(Self); SubAssign<()> fn sub_assign(&mut Self);
    Mul<()> type Output fn mul(Self); MulAssign<()> fn mul_assign(&mut Self);
    Div<()> type Output fn div(Self); DivAssign<()> fn div_assign(&mut Self);
    Rem<()> type Output fn rem(Self); Neg type Output fn neg(Self); Not type Output fn not(Self);
    Index<()> type Output fn index(&Self) -> &(); IndexMut<()> fn index_mut(&mut Self) -> &mut ();
}

/// `Number` and `Float` are sealed, so they have a method for this. A call with a number finds theirs first.
pub trait NotImported {
    /// It is not.
    fn is_number_imported(&self) -> bool {
        false
    }

    /// It is not.
    fn is_float_imported(&self) -> bool {
        false
    }
}

impl NotImported for f32 {}
