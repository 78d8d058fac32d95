struct Params {
    zero: u32,
    p0_i32_: u32,
    p3_i32_: u32,
    p14_f32_: f32,
    p16_i32_: u32,
    p24_i32_: u32,
}

var<immediate> params: Params;
@group(0) @binding(0)
var<storage, read_write> buffer0_next: array<f32>;
@group(0) @binding(1)
var<storage> buffer1_now: array<f32>;

@compute @workgroup_size(4, 4, 1)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let zero = params.zero;
    let v0_ = id.x;
    let v1_ = id.y;
    let v2_ = params.p0_i32_;
    let v3_ = params.p3_i32_;
    let v4_ = params.p14_f32_;
    let v6_ = bitcast<f32>((bitcast<u32>(4f) ^ zero));
    let v7_ = params.p16_i32_;
    let v8_ = params.p24_i32_;
    let v9_ = (v1_ + v7_);
    let v10_ = (v0_ + v8_);
    let v11_ = (v3_ * v9_);
    let v12_ = (v2_ + v11_);
    let v13_ = (v10_ + v12_);
    let v14_ = buffer1_now[v13_];
    let v15_ = buffer1_now[(v13_ - 1u)];
    let v16_ = buffer1_now[(v13_ + 1u)];
    let v17_ = bitcast<f32>((bitcast<u32>((v15_ + v16_)) ^ zero));
    let v18_ = (v3_ * 4294967295u);
    let v19_ = (v13_ + v18_);
    let v20_ = buffer1_now[v19_];
    let v21_ = bitcast<f32>((bitcast<u32>((v17_ + v20_)) ^ zero));
    let v22_ = (v3_ + v13_);
    let v23_ = buffer1_now[v22_];
    let v24_ = bitcast<f32>((bitcast<u32>((v21_ + v23_)) ^ zero));
    let v25_ = bitcast<f32>((bitcast<u32>((v14_ * v6_)) ^ zero));
    let v26_ = (v24_ - v25_);
    let v27_ = bitcast<f32>((bitcast<u32>((v4_ * v26_)) ^ zero));
    let v28_ = (v14_ + v27_);
    buffer0_next[v13_] = v28_;
}
