//! Finds code that LLVM may have got wrong.
//!
//! It can give `vpternlog` a wrong truth table when that has a mask and a memory operand (llvm/llvm-project#157929).
//! The emitter steers clear of the usual cause, and this finds whatever still gets through.

/// Whether an object file may hold such an instruction. Data that looks like one only costs speed.
pub fn may_be_in(object: &[u8]) -> bool {
    object.array_windows().any(|&[escape, map, prefix, masking, opcode, operands]| {
        let is_ternary_logic = escape == 0x62 && map & 7 == 3 && prefix & 3 == 1 && opcode == 0x25;
        is_ternary_logic && masking & 7 != 0 && operands >> 6 != 3
    })
}

#[cfg(test)]
mod tests {
    use super::may_be_in;

    #[test]
    fn only_the_masked_memory_forms_are_found() {
        // vpternlogd $0xe4,(%rdi),%zmm1,%zmm0{%k1}
        assert!(may_be_in(&[0x62, 0xf3, 0x75, 0x49, 0x25, 0x07, 0xe4]));
        // vpternlogq $0xe4,0x8(%r9){1to4},%ymm17,%ymm2{%k2}
        assert!(may_be_in(&[0x62, 0xd3, 0xf5, 0x32, 0x25, 0x51, 0x01, 0xe4]));
        // vpternlogd $0xe4,(%rdi),%zmm1,%zmm0
        assert!(!may_be_in(&[0x62, 0xf3, 0x75, 0x48, 0x25, 0x07, 0xe4]));
        // vpternlogd $0xe4,%zmm2,%zmm1,%zmm0{%k1}
        assert!(!may_be_in(&[0x62, 0xf3, 0x75, 0x49, 0x25, 0xc2, 0xe4]));
    }
}
