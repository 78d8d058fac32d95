//! A name means in a kernel what it means to rustc, or the kernel is refused.

use ka::prelude::*;

#[device]
pub trait Solid {
    fn mass(&self) -> f32;

    fn weight(&self) -> f32 {
        10.0 * self.mass()
    }
}

#[derive(Clone, Copy, DeviceType)]
struct Cube(f32);

#[derive(Clone, Copy, DeviceType)]
struct Rod<T: Float, const N: usize>([T; N]);

impl Cube {
    fn mass(&self) -> f32 {
        -self.0
    }
}

impl<T: Float, const N: usize> Rod<T, N> {
    fn weight(&self) -> f32 {
        -1.0
    }
}

#[device]
impl Solid for Cube {
    fn mass(&self) -> f32 {
        self.0
    }
}

#[device]
impl<T: Float, const N: usize> Solid for Rod<T, N> {
    fn mass(&self) -> f32 {
        self.0[0].cast()
    }
}

#[test]
fn a_plain_method_that_hides_a_traits_is_refused() {
    #[device]
    fn in_generic_code<T>(_: T, cube: &Cube) -> f32 {
        cube.mass()
    }
    refused!(|x| Cube(x).mass(), "`mass`", "hides that of `Solid`");
    refused!(|x| Cube::mass(&Cube(x)), "`mass`");
    refused!(|x| Some(&Cube(x)).map_or(x, Cube::mass), "`mass`");
    refused!(|x| in_generic_code(x, &Cube(x)), "`mass`");
    refused!(|x| Rod([x; 2]).weight(), "`weight`");
}

#[test]
fn a_plain_method_for_some_arguments_hides_a_traits() {
    #[derive(Clone, Copy, DeviceType)]
    struct Bag<T, const N: usize>([T; N]);
    #[derive(Clone, Copy, DeviceType)]
    struct Sack<T, const FULL: bool>(T);
    #[device]
    impl<T, const N: usize> Solid for Bag<T, N> {
        fn mass(&self) -> f32 {
            1.0
        }
    }
    #[device]
    impl<T: Integer, const FULL: bool> Solid for Sack<T, FULL> {
        fn mass(&self) -> f32 {
            1.0
        }
    }
    impl Bag<Cube, 3> {
        fn mass(&self) -> f32 {
            2.0
        }
    }
    impl Sack<u8, false> {
        fn weight(&self) -> f32 {
            2.0
        }
    }
    #[device]
    fn unhidden(x: f32) -> f32 {
        Bag([x]).weight() + Sack::<_, false>(0_u8).mass() + Bag::<f32, 1>::mass(&Bag([x]))
    }
    refused!(|x| Bag([Cube(x); 3]).mass(), "`mass`", "hides that of `Solid`");
    refused!(|x| Sack::<_, false>(x as u8).weight(), "`weight`", "hides that of `Solid`");
    same!(unhidden: f32 => f32; 2.0 => 12.0);
}

#[test]
fn a_path_reaches_no_hidden_method_of_a_blanket_impl() {
    #[device]
    trait Floats {
        fn draught(&self) -> f32 {
            1.0
        }
    }
    #[device]
    impl<T: Solid> Floats for T {}
    #[derive(DeviceType)]
    struct Hull(f32);
    #[device]
    impl Solid for Hull {
        fn mass(&self) -> f32 {
            self.0
        }
    }
    impl Hull {
        fn draught(&self) -> f32 {
            self.0
        }
    }
    refused!(|x| Hull::draught(&Hull(x)), "`draught`", "hides that of `Floats`");
}

#[test]
fn a_plain_function_that_shadows_a_device_function_is_refused() {
    mod outer {
        #[ka::device]
        pub fn scaled<T: ka::Number>(x: T) -> T {
            x + x
        }
    }
    #[allow(unused_imports)]
    use outer::*;
    fn scaled<T>(x: T) -> T {
        x
    }
    fn atomic_add(place: &mut f32, value: f32) -> f32 {
        *place - value
    }
    refused!(|x| scaled(x), "`scaled` is not `#[device]`");
    refused!(|x| Some(x).map_or(x, scaled), "`scaled` is not `#[device]`");
    refused!(|x| atomic_add(&mut [x][0], x), "`atomic_add` is not `#[device]`");
}

#[test]
fn generic_arguments_come_from_parameters_and_results() {
    #[device]
    fn zero<T: Number>() -> T {
        T::ZERO
    }
    #[device]
    fn shifted<const BY: i32>(inner: impl Fn(i32) -> i32) -> impl Fn(i32) -> i32 {
        move |n| inner(n) + BY
    }
    #[device]
    fn inferred(n: i32) -> i32 {
        let start: i32 = zero();
        shifted::<10>(shifted::<100>(|k| k + start))(n)
    }
    same!(inferred: i32 => i32; 1 => 111);
}

#[test]
fn methods_of_standard_types_hide_a_traits() {
    #[device]
    trait Odd: Sized {
        fn get_or_insert_default(&mut self) -> &mut f32 {
            panic!()
        }

        fn ok_or(self, _: f32) -> Result<f32, f32> {
            Err(0.0)
        }

        fn each_ref(&self) -> [&f32; 1] {
            [&0.0]
        }

        fn one(&self) -> f32 {
            1.0
        }
    }
    #[device]
    impl Odd for Option<f32> {}
    #[device]
    impl<const N: usize> Odd for [f32; N] {}
    #[device]
    trait Any: Sized {
        fn as_slice(&self) -> &[f32] {
            &[0.0]
        }
    }
    #[device]
    impl<T> Any for T {}
    #[device]
    fn in_generic_code<T>(_: T, x: f32) -> f32 {
        Some(x).as_slice()[0]
    }
    #[device]
    fn unhidden(x: f32) -> f32 {
        Some(x).one() + [x].one() + x.as_slice()[0] + [x].ok_or(x).unwrap_or(10.0)
    }
    refused!(|x| *Some(x).get_or_insert_default(), "hides that of `Odd`");
    refused!(|x| *[x].each_ref()[0], "hides that of `Odd`");
    refused!(|x| [x].as_slice()[0], "hides that of `Any`");
    refused!(|x| in_generic_code(x, x), "hides that of `Any`");
    same!(unhidden: f32 => f32; 2.0 => 12.0);
}

/// `Number`, `Float` and the operators' traits are not in scope here.
mod without_the_prelude {
    use ka::{Item, View, kernel};

    trait Plain: Sized {
        fn add(&self, other: Self) -> Self {
            other
        }

        fn neg(self) -> Self {
            self
        }

        fn mul(self, _: Self) -> Self {
            self
        }

        fn erf(self) -> Self {
            self
        }

        fn cast<U: Default>(self) -> U {
            U::default()
        }
    }

    impl Plain for f32 {}

    #[test]
    #[allow(unstable_name_collisions)]
    fn a_plain_trait_is_not_taken_for_one_that_is_not_in_scope() {
        refused!(|x| x.add(x), "`add`");
        refused!(|x| x.neg(), "`neg`");
        refused!(|x| f32::mul(x, x), "`mul`");
        refused!(|x| x.erf(), "`erf`");
        refused!(|x| x.cast::<f32>(), "`cast`");
    }
}

#[test]
fn operators_can_be_called_by_name() {
    use std::ops::{Add, Index, IndexMut, MulAssign, Neg};
    #[device]
    fn generic<T: Number>(x: T) -> T {
        x.sub(T::ONE)
    }
    #[device]
    fn by_name(x: f32) -> f32 {
        let mut pair = [x.add(1.0), f32::neg(x)];
        pair.index_mut(1).mul_assign(10.0);
        pair.index(0) + generic(pair[1])
    }
    same!(by_name: f32 => f32; 2.0 => -18.0);
}

#[test]
fn a_plain_trait_is_not_taken_for_a_method_that_an_integer_lacks() {
    trait Plain: Sized {
        fn abs(self) -> Self {
            self
        }

        #[allow(clippy::wrong_self_convention)]
        fn is_power_of_two(self) -> bool {
            true
        }

        fn count_ones(self) -> u32 {
            0
        }
    }
    impl Plain for u32 {}
    impl Plain for i32 {}
    #[device]
    fn generic<T: Integer + Plain>(n: T) -> u32 {
        n.count_ones()
    }
    #[device]
    fn standard(n: i32) -> i32 {
        n.abs() + (n as u32).is_power_of_two() as i32 + n.count_ones() as i32
    }
    refused!(|x| (x as u32).abs() as f32, "`abs`");
    refused!(|x| u32::abs(x as u32) as f32, "`abs`");
    refused!(|x| (x as i32).is_power_of_two() as u8 as f32, "`is_power_of_two`");
    refused!(|x| generic(x as u32) as f32, "`count_ones`");
    same!(standard: i32 => i32; 4 => 6, 3 => 5);
}

#[test]
fn a_plain_method_that_lookup_finds_later_is_harmless() {
    #[derive(Clone, Copy, DeviceType)]
    struct Dial(i32);
    #[device]
    impl Dial {
        fn reading(&self) -> i32 {
            self.0
        }

        fn into_option(self) -> Option<i32> {
            None
        }
    }
    #[device]
    impl PartialEq for Dial {
        fn eq(&self, other: &Self) -> bool {
            self.0 == other.0
        }
    }
    #[allow(dead_code)]
    trait Plain {
        fn reading(&mut self) -> i32 {
            0
        }
    }
    impl<T> Plain for T {}
    #[device]
    fn read(n: i32) -> i32 {
        let dials = [Dial(n), Dial(1)];
        let alike = dials.iter().filter(|dial| dial.eq(&&dials[0])).count() as i32;
        dials[0].reading() + alike + dials[1].into_option().unwrap_or(10)
    }
    same!(read: i32 => i32; 5 => 16);
}

#[test]
fn a_standard_item_is_reached_by_its_path_beside_a_namesake() {
    type Index = usize;
    #[derive(Clone, Copy, DeviceType)]
    struct Row([i32; 2]);
    #[device]
    impl std::ops::Index<Index> for Row {
        type Output = i32;

        fn index(&self, place: Index) -> &i32 {
            &self.0[place]
        }
    }
    #[device]
    fn min(a: i32, b: i32) -> i32 {
        10 * std::cmp::min(a, b)
    }
    #[device]
    fn least(n: i32) -> i32 {
        let row = Row([n, <i32 as Default>::default()]);
        let (deep, matches, line) = (&&&n, std::matches!(n, -2) as i32, line!());
        min(row[0], row[1]) + deep.abs() + matches!(matches, 1) as i32 + (cfg!(all()) && line < line!()) as i32
    }
    same!(least: i32 => i32; -2 => -16);
}

#[test]
fn a_hidden_method_is_reached_through_its_trait() {
    #[device]
    fn generic<S: Solid>(solid: S) -> f32 {
        solid.mass() + S::weight(&solid)
    }
    #[device]
    fn through_traits(x: f32) -> [f32; 5] {
        let (cube, rod) = (Cube(x), Rod([x; 2]));
        [
            generic(cube),
            generic(rod),
            Solid::mass(&cube),
            <Rod<f32, 2> as Solid>::weight(&rod),
            cube.weight() + rod.mass(),
        ]
    }
    same!(through_traits: f32 => [f32; 5]; 2.0 => [22.0, 22.0, 2.0, 20.0, 22.0]);
}

#[test]
fn device_methods_can_share_a_name() {
    #[derive(Clone, Copy, DeviceType)]
    struct Ball<T>(T);
    #[device]
    trait Cargo {
        fn mass(&self) -> f32 {
            300.0
        }
    }
    #[device]
    impl<T> Cargo for Ball<T> {}
    #[device]
    impl<T> Solid for Ball<T> {
        fn mass(&self) -> f32 {
            20.0
        }
    }
    #[device]
    impl<T> Ball<T> {
        fn mass<U: Number>(&self, scale: U) -> U {
            scale
        }
    }
    #[device]
    fn masses(x: f32) -> f32 {
        Ball(x).mass(x) + Solid::mass(&Ball(x)) + Cargo::mass(&Ball(x))
    }
    same!(masses: f32 => f32; 1.0 => 321.0);
}

#[test]
fn a_standard_method_without_a_twin_hides_a_traits() {
    #[device]
    trait Bytes: Sized {
        fn to_ne_bytes(self) -> [u8; 4] {
            [0; 4]
        }

        fn twice(self) -> [Self; 2];
    }
    #[device]
    impl<T: Number> Bytes for T {
        fn twice(self) -> [T; 2] {
            [self; 2]
        }
    }
    #[device]
    fn unhidden(x: f32) -> f32 {
        x.twice()[1] + Bytes::to_ne_bytes(x)[3] as f32
    }
    refused!(|x| x.to_ne_bytes()[0] as f32, "`to_ne_bytes`", "hides that of `Bytes`");
    same!(unhidden: f32 => f32; 2.0 => 2.0);
}

#[test]
fn names_from_macros_keep_their_hygiene() {
    macro_rules! define {
        ($x:ident, $outer:lifetime) => {
            #[device]
            fn hygienic($x: i32) -> [i32; 3] {
                let x = 100;
                let (y, mut passes) = (x + $x, 0);
                $outer: for _ in 0..3 {
                    'outer: for k in 0..3 {
                        passes += 1;
                        if k == 1 {
                            break $outer;
                        }
                        continue 'outer;
                    }
                }
                let (x, $x) = ($x, x);
                [y, passes, x - $x]
            }
        };
    }
    define!(x, 'outer);
    same!(hygienic: i32 => [i32; 3]; 1 => [101, 2, -99]);
}

#[test]
fn an_inner_function_hides_an_outer_variable() {
    #[device]
    fn nested(n: i32) -> i32 {
        let step = |k: i32| k + 1;
        let inner = {
            #[device]
            fn step(k: i32) -> i32 {
                k * 10
            }
            step(n)
        };
        step(inner)
    }
    same!(nested: i32 => i32; 2 => 21);
}

#[test]
fn functions_are_not_chosen_at_run_time() {
    #[device]
    fn half(x: f32) -> f32 {
        x / 2.0
    }
    #[device]
    fn double(x: f32) -> f32 {
        x * 2.0
    }
    refused!(|x| (if x > 0.0 { half } else { double })(x), "choose between arrays or functions");
}

#[test]
fn a_function_can_be_imported_under_another_name() {
    mod steps {
        #[ka::device]
        pub fn up(x: i32) -> i32 {
            x + 1
        }

        #[ka::device]
        pub fn down(x: i32) -> i32 {
            x - 1
        }
    }
    use steps::{down as up, up as next};
    #[device]
    fn stepped(x: i32) -> [i32; 2] {
        [up(x), Some(x).map_or(0, next)]
    }
    same!(stepped: i32 => [i32; 2]; 5 => [4, 6]);
}
