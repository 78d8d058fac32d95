//! Corners of the ISA that C cannot reach, and the errors that make the interpreter strict.

use std::sync::Arc;

use ptx_interpreter::ErrorKind::{self, IllegalAddress, InvalidPtx, LaunchFailed, MisalignedAddress};
use ptx_interpreter::{Memory, Module, Result};

fn run(body: &str) -> Result<u64> {
    run_in(2, body)
}

/// Runs instructions in one block, with `%out` at 16 fresh bytes, 16 shared ones at `dynamic`, and the thread's
/// number in `%id`. Returns the first 8 bytes at `%out`.
fn run_in(threads: u32, body: &str) -> Result<u64> {
    let text = format!(
        ".version 7.0 .target sm_75 .address_size 64
        .const .u32 table[3] = {{1, -2}}; .extern .shared .align 16 .b8 dynamic[];
        .entry snippet(.param .u64 out) {{
        .reg .pred %p<2>; .reg .u32 %r<2>, %id; .reg .u64 %d<2>, %out; .reg .f32 %f;
        .local .u32 slot[2]; .local .u32 next; ld.param.u64 %out, [out]; mov.u32 %id, %tid.x;
        {body}
        }}"
    );
    let memory = Arc::new(Memory::default());
    let module = Module::load(&text, &memory)?;
    let out = memory.allocate(16)?;
    module.launch(module.kernel("snippet")?, [1; 3], [threads, 1, 1], 16, &out.to_le_bytes())?;
    memory.with_bytes(out, 8, |bytes| u64::from_le_bytes(bytes.try_into().unwrap()))
}

/// Checks what instructions leave in `%r0` or, if they name it, in `%d0`.
#[track_caller]
fn gives(body: &str, expected: u64) {
    let widen = if body.contains("%d0") { "" } else { "cvt.u64.u32 %d0, %r0;" };
    assert_eq!(run(&format!("{body}; {widen} st.global.u64 [%out], %d0;")).unwrap(), expected, "{body}");
}

#[track_caller]
fn fails(body: &str, kind: ErrorKind, words: &str) {
    let error = run(body).expect_err(body);
    assert!(error.kind == kind && error.message.contains(words), "{body} gave {error:?}");
}

#[test]
fn shift_counts_are_clamped() {
    gives("shl.b32 %r0, 1, 32", 0);
    gives("shl.b64 %d0, 1, 65", 0);
    gives("shr.u32 %r0, -1, 33", 0);
    gives("shr.b64 %d0, -1, 256", 0);
    gives("shr.s32 %r0, -8, -1", 0xFFFF_FFFF);
}

#[test]
fn nan_converts_to_zero_only_between_32_bit_types() {
    for to in ["s", "u"] {
        gives(&format!("cvt.rzi.{to}32.f32 %r0, 0f7FC00000"), 0);
        gives(&format!("cvt.rzi.{to}32.f64 %r0, 0d7FF8000000000000"), 1 << 31);
        gives(&format!("cvt.rzi.{to}64.f32 %d0, 0f7FC00000"), 1 << 63);
        gives(&format!("cvt.rzi.{to}64.f64 %d0, 0d7FF8000000000000"), 1 << 63);
    }
}

#[test]
fn narrow_results_fill_their_register() {
    gives("cvt.sat.s8.s32 %r0, -300", 0xFFFF_FF80);
    gives("cvt.rzi.u8.f32 %r0, 300.0", 255);
    gives("cvt.u16.s32 %r0, -1", 0xFFFF);
    gives("ld.const.s32 %d0, [table+4]", -2_i64 as u64);
}

#[test]
fn bit_fields_end_at_the_top_bit() {
    gives("bfe.u32 %r0, 0xABCD1234, 4, 8", 0x23);
    gives("bfe.s32 %r0, 0xABCD1234, 24, 16", 0xFFFF_FFAB);
    gives("bfe.s32 %r0, -1, 0, 0", 0);
    gives("bfi.b32 %r0, 0x123, -1, 24, 12", 0x23FF_FFFF);
}

#[test]
fn wide_and_high_multiply_adds_keep_the_sign() {
    gives("mad.wide.s32 %d0, -3, 0x40000000, 1", (1 - (3_i64 << 30)) as u64);
    gives("mad.hi.u32 %r0, -1, -1, 1", 0xFFFF_FFFF);
}

#[test]
fn minus_zero_is_the_lesser_zero() {
    gives("min.f32 %f, 0f00000000, 0f80000000; mov.b32 %r0, %f", 1 << 31);
    gives("max.f32 %f, 0f80000000, 0f00000000; mov.b32 %r0, %f", 0);
}

#[test]
fn plain_not_equal_is_false_for_nan() {
    gives("setp.ne.f32 %p0, 0f7FC00000, 1.0; selp.u32 %r0, 1, 0, %p0", 0);
    gives("setp.neu.f32 %p0, 0f7FC00000, 1.0; selp.u32 %r0, 1, 0, %p0", 1);
}

#[test]
fn bad_divisions_do_not_trap() {
    gives("div.u32 %r0, 7, 0", 0xA5A5_A5A5);
    gives("rem.s64 %d0, 7, 0", 0xA5A5_A5A5_A5A5_A5A5);
    gives("div.s64 %d0, 0x8000000000000000, -1", 1 << 63);
}

#[test]
fn fresh_memory_is_junk_but_variables_are_zero() {
    assert_eq!(run("").unwrap(), 0xA5A5_A5A5_A5A5_A5A5);
    gives("ld.const.u32 %r0, [table+8]", 0);
}

#[test]
fn unknown_and_inexact_instructions_are_refused() {
    fails("frob.u32 %r0, 1;", InvalidPtx, "line 6: `frob.u32`: unknown instruction");
    fails("add.odd.u32 %r0, 1, 2;", InvalidPtx, "unknown modifier .odd");
    fails("add.rn.ftz.f32 %f, 1.0, 2.0;", InvalidPtx, "unknown modifier .ftz");
    fails("mul.f32 %f, 1.0, 2.0;", InvalidPtx, "needs .rn");
    fails("sin.approx.f32 %f, 1.0;", InvalidPtx, "unknown instruction");
    fails("setp.lt.b32 %p0, 1, 2;", InvalidPtx, "needs a comparison");
    fails("and.u32 %r0, 1, 2;", InvalidPtx, "unknown instruction");
    fails(".const .u32 tile[4];", InvalidPtx, "unknown directive `.const`");
    fails("bra nowhere;", InvalidPtx, "unknown label `nowhere`");
}

#[test]
fn operands_of_the_wrong_type_are_refused() {
    fails("add.u32 %r0, %out, 1;", InvalidPtx, "`%out` is a .u64 register");
    fails("add.rn.f32 %f, %id, 1.0;", InvalidPtx, "`%id` is a .u32 register");
    fails("shl.b64 %d0, 1, %out;", InvalidPtx, "where a .u32 operand belongs");
    fails("mov.f32 %f, 1;", InvalidPtx, "no literal of type .f32");
    fails("@%id ret;", InvalidPtx, "where a .pred operand belongs");
    fails("ld.global.u32 %r0, [%id];", InvalidPtx, "where a .u64 operand belongs");
    fails("ld.global.u64 %r0, [%out];", InvalidPtx, "where a .u64 operand belongs");
    fails("mov.u32 %r2, 0;", InvalidPtx, "`%r2` is no declared register");
}

#[test]
fn stray_accesses_fail() {
    fails("st.global.u32 [%out+16], 0;", IllegalAddress, "offset 16 are outside an allocation of 16");
    fails("ld.global.u32 %r0, [%out+-4];", IllegalAddress, "offset -4");
    fails("mad.wide.u32 %d0, %id, 16, %out; atom.global.add.u32 %r0, [%d0], 1;", IllegalAddress, "thread [1, 0, 0]");
    fails("mov.u64 %d0, 0; ld.global.u32 %r0, [%d0];", IllegalAddress, "in no allocation");
    fails("mov.u64 %d0, slot; st.global.u32 [%d0], 0;", IllegalAddress, "in no allocation");
    fails("st.local.u32 [slot+8], 0;", IllegalAddress, "outside every Local variable");
    fails("ld.const.u32 %r0, [table+12];", IllegalAddress, "outside every Const variable");
    fails("ld.param.u32 %r0, [out+8];", InvalidPtx, "reads outside `out`");
}

#[test]
fn misaligned_accesses_fail() {
    fails("ld.global.u64 %d0, [%out+4];", MisalignedAddress, "for 8 bytes");
    fails("st.global.v2.u32 [%out+4], {%id, %id};", MisalignedAddress, "for 8 bytes");
    fails("st.local.u64 [slot], 0;", MisalignedAddress, "for 8 bytes");
}

#[test]
fn non_coherent_loads_exclude_writes_to_the_same_bytes() {
    fails("ld.global.nc.u32 %r0, [%out]; st.global.u8 [%out+3], 0;", LaunchFailed, "ld.global.nc");
    fails("st.global.u64 [%out], 0; ld.global.nc.u32 %r0, [%out+4];", LaunchFailed, "ld.global.nc");
    gives("ld.global.nc.u32 %r0, [%out+8]", 0xA5A5_A5A5);
}

#[test]
fn values_never_written_fail_where_they_matter() {
    fails("add.u32 %r0, %r1, 1; st.global.u32 [%out], %r0;", LaunchFailed, "the stored value comes from");
    fails("ld.global.u32 %r0, [%d0];", LaunchFailed, "the address comes from");
    fails("setp.eq.u32 %p0, %r0, 0; @%p0 bra end; end:", LaunchFailed, "the guard comes from");
    fails("setp.eq.u32 %p0, %id, 0; @%p0 mov.u32 %r0, 1; st.global.u32 [%out], %r0;", LaunchFailed, "thread [1, 0, 0]");
    fails(
        "st.local.u16 [slot], 1; ld.local.u32 %r0, [slot]; st.global.u32 [%out], %r0;",
        LaunchFailed,
        "never written",
    );
    gives("mov.pred %p0, 1; selp.u32 %r0, 5, %r1, %p0", 5);
}

#[test]
fn traps_and_broken_promises_fail() {
    fails("trap;", LaunchFailed, "`snippet`, line 6");
    fails("setp.eq.u32 %p0, %id, 0; @%p0 bra.uni end; end:", LaunchFailed, "bra.uni");
}

#[test]
fn shared_memory_starts_as_junk_and_has_bounds() {
    gives(".shared .u32 tile[2]; ld.shared.u32 %r0, [tile+4]", 0xA5A5_A5A5);
    gives("ld.shared.u32 %r0, [dynamic+12]", 0xA5A5_A5A5);
    fails(".shared .u32 tile[2]; st.shared.u32 [tile+8], 0;", IllegalAddress, "outside shared memory");
    fails("ld.shared.u32 %r0, [dynamic+16];", IllegalAddress, "outside shared memory");
    fails("ld.shared.u64 %d0, [dynamic+4];", MisalignedAddress, "for 8 bytes");
}

#[test]
fn missing_barrier_between_warps_shows() {
    let broadcast = |barrier| {
        let write = "setp.eq.u32 %p0, %id, 0; @%p0 st.shared.u64 [dynamic], 5; setp.eq.u32 %p1, %id, 40;";
        run_in(64, &format!("{write} {barrier} ld.shared.u64 %d0, [dynamic]; @%p1 st.global.u64 [%out], %d0;")).unwrap()
    };
    assert_eq!([broadcast("bar.sync 0;"), broadcast("")], [5, 0xA5A5_A5A5_A5A5_A5A5]);
}

#[test]
fn divergent_barriers_fail() {
    for body in ["@%p0 ret; bar.sync 0;", "@%p0 bra other; bar.sync 0; ret; other: bar.sync 0;"] {
        for first in [1, 32] {
            let error = run_in(64, &format!("setp.ge.u32 %p0, %id, {first}; {body}")).unwrap_err();
            assert!(error.kind == LaunchFailed && error.message.contains("misses this barrier"), "{error:?}");
        }
    }
}

#[test]
fn exchanges_wait_for_their_members() {
    let first = "setp.eq.u32 %p0, %id, 0;";
    gives(&format!("{first} @%p0 ret; vote.sync.ballot.b32 %r0, !%p0, 3"), 2);
    gives(
        &format!(
            "{first} @%p0 bra late; meet: vote.sync.ballot.b32 %r0, %p0, 3; bra end; late: bra meet; end: mov.u32 %r1, 0"
        ),
        1,
    );
    gives("shfl.sync.idx.b32 %r0, %id, 9, 31, 3", 0xA5A5_A5A5);
    fails("shfl.sync.idx.b32 %r0, %id, 0, 31, 1;", LaunchFailed, "leaves the thread out");
    fails(&format!("{first} @%p0 bar.warp.sync 3; bar.sync 0;"), LaunchFailed, "waits for ever");
}
