#include "kernels/reduce.h"

#include "cpu/copy.h"
#include "cpu/kernel_table.h"
#include "ops/reduce.h"

namespace azl::cpu {
namespace {

KernelPointer make_reduce(KernelSetup& setup) {
  return make_kernel([op = setup.op<Reduce>()](const KernelCall& call) {
    const TensorView& x = call.input(0);
    kernels::reduce(op.reduction, x.dtype, x.data, x.dims, op.axes, call.output().data,
                    call.threads());
  });
}

KernelPointer make_arg_reduce(KernelSetup& setup) {
  return make_kernel([op = setup.op<ArgReduce>()](const KernelCall& call) {
    const TensorView& x = call.input(0);
    const DType dtype = compute_type(x.dtype);
    const DenseInput input(x, dtype, call.threads());
    kernels::arg_reduce(op.search, dtype, input.as<void>(), kernels::split_at(x.dims, op.axis),
                        call.output().as<int64_t>(), call.threads());
  });
}

KernelPointer make_accumulate(KernelSetup& setup) {
  return make_kernel([op = setup.op<Accumulate>()](const KernelCall& call) {
    const TensorView& x = call.input(0);
    const DType dtype = compute_type(x.dtype);
    const DenseInput input(x, dtype, call.threads());
    const DenseOutput output(call.output(), dtype);
    kernels::accumulate(op.how, dtype, input.as<void>(), kernels::split_at(x.dims, op.axis),
                        output.as<void>(), call.threads());
    output.commit();
  });
}

}  // namespace

void add_reduce_kernels(KernelTable& table) {
  table.push_back({kOpId<Reduce>, make_reduce});
  table.push_back({kOpId<ArgReduce>, make_arg_reduce});
  table.push_back({kOpId<Accumulate>, make_accumulate});
}

}  // namespace azl::cpu
