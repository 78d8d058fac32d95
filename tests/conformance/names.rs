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
