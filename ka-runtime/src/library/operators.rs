//! What the operators of other crates' number types have in common.

/// Gives a binary operator its twins for operands by reference, from that for values.
macro_rules! by_reference {
    ([$($generics:tt)*] $name:ident $method:ident: $left:ty, $operator:tt, $right:ty) => {
        by_reference!(@one ['a, $($generics)*] $name $method: &'a $left, $right, [*] $operator []);
        by_reference!(@one ['a, $($generics)*] $name $method: $left, &'a $right, [] $operator [*]);
        by_reference!(@one ['a, $($generics)*] $name $method: &'a $left, &'a $right, [*] $operator [*]);
    };
    (@one [$($generics:tt)*] $name:ident $method:ident: $left:ty, $right:ty, [$($a:tt)?] $operator:tt [$($b:tt)?]) => {
        #[ka_macros::device(mirror)]
        impl<$($generics)*> std::ops::$name<$right> for $left {
            fn $method(self, right: $right) -> Self::Output {
                $($a)? self $operator $($b)? right
            }
        }
    };
}

/// Gives a compound assignment its twins, from that of the operator.
macro_rules! compound {
    ([$($generics:tt)*] $name:ident $method:ident: $left:ty, $operator:tt, $right:ty) => {
        compound!(@one [$($generics)*] $name $method: $left, $right, $operator []);
        compound!(@one ['a, $($generics)*] $name $method: $left, &'a $right, $operator [*]);
    };
    (@one [$($generics:tt)*] $name:ident $method:ident: $left:ty, $right:ty, $operator:tt [$($b:tt)?]) => {
        #[ka_macros::device(mirror)]
        impl<$($generics)*> std::ops::$name<$right> for $left {
            fn $method(&mut self, right: $right) {
                *self = *self $operator $($b)? right;
            }
        }
    };
}

pub(super) use {by_reference, compound};
