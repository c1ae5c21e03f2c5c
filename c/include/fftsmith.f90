! The interface of fftsmith, which docs/c.md describes. c/bindings.py writes this file.
!
! The functions are those of fftsmith.h, which documents them. Handles, streams and arrays are
! type(c_ptr), and text is Fortran's. An array that may be null in C is optional here.

module fftsmith
  use, intrinsic :: iso_c_binding
  implicit none
  private

  integer(c_int), parameter, public :: FFTSMITH_OK = 0
  integer(c_int), parameter, public :: FFTSMITH_BAD_HANDLE = 1
  integer(c_int), parameter, public :: FFTSMITH_BAD_INPUT = 2
  integer(c_int), parameter, public :: FFTSMITH_UNAVAILABLE = 3
  integer(c_int), parameter, public :: FFTSMITH_OUT_OF_MEMORY = 4
  integer(c_int), parameter, public :: FFTSMITH_FAILED = 5
  integer(c_int), parameter, public :: FFTSMITH_MISALIGNED = 6
  integer(c_int), parameter, public :: FFTSMITH_INTERNAL_ERROR = 7

  public :: fftsmith_error_message
  interface
    function c_fftsmith_error_message() bind(c, name="fftsmith_error_message") result(status)
      import
      type(c_ptr) :: status
    end function
  end interface

  public :: fftsmith_check_length
  interface
    function c_fftsmith_check_length(name, length, needed) bind(c, name="fftsmith_check_length") &
        result(status)
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: length
      integer(c_int), value :: needed
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_version
  interface
    function c_fftsmith_version() bind(c, name="fftsmith_version") result(status)
      import
      type(c_ptr) :: status
    end function
  end interface

  public :: fftsmith_device_open
  interface
    function c_fftsmith_device_open(name, device) bind(c, name="fftsmith_device_open") &
        result(status)
      import
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), intent(out) :: device
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_device_close
  interface
    function fftsmith_device_close(device) bind(c, name="fftsmith_device_close") result(status)
      import
      type(c_ptr), value :: device
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_device_name
  interface
    function c_fftsmith_device_name(device, name) bind(c, name="fftsmith_device_name") &
        result(status)
      import
      type(c_ptr), value :: device
      type(c_ptr), intent(out) :: name
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_device_target
  interface
    function c_fftsmith_device_target(device, target) bind(c, name="fftsmith_device_target") &
        result(status)
      import
      type(c_ptr), value :: device
      type(c_ptr), intent(out) :: target
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_device_is_current
  interface
    function fftsmith_device_is_current(device, answer) &
        bind(c, name="fftsmith_device_is_current") result(status)
      import
      type(c_ptr), value :: device
      integer(c_int), intent(out) :: answer
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_device_set_cache_dir
  interface
    function c_fftsmith_device_set_cache_dir(device, path) &
        bind(c, name="fftsmith_device_set_cache_dir") result(status)
      import
      type(c_ptr), value :: device
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_device_set_threads
  interface
    function fftsmith_device_set_threads(device, threads) &
        bind(c, name="fftsmith_device_set_threads") result(status)
      import
      type(c_ptr), value :: device
      integer(c_int), value :: threads
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_device_add_pack_file
  interface
    function c_fftsmith_device_add_pack_file(device, path) &
        bind(c, name="fftsmith_device_add_pack_file") result(status)
      import
      type(c_ptr), value :: device
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_device_add_pack
  interface
    function fftsmith_device_add_pack(device, pack, size) &
        bind(c, name="fftsmith_device_add_pack") result(status)
      import
      type(c_ptr), value :: device
      type(c_ptr), value :: pack
      integer(c_size_t), value :: size
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_allocate
  interface
    function fftsmith_allocate(device, size, memory) bind(c, name="fftsmith_allocate") &
        result(status)
      import
      type(c_ptr), value :: device
      integer(c_size_t), value :: size
      type(c_ptr), intent(out) :: memory
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_free
  interface
    function fftsmith_free(device, memory) bind(c, name="fftsmith_free") result(status)
      import
      type(c_ptr), value :: device
      type(c_ptr), value :: memory
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_upload
  interface
    function fftsmith_upload(device, to, from, size) bind(c, name="fftsmith_upload") &
        result(status)
      import
      type(c_ptr), value :: device
      type(c_ptr), value :: to
      type(c_ptr), value :: from
      integer(c_size_t), value :: size
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_download
  interface
    function fftsmith_download(device, to, from, size) bind(c, name="fftsmith_download") &
        result(status)
      import
      type(c_ptr), value :: device
      type(c_ptr), value :: to
      type(c_ptr), value :: from
      integer(c_size_t), value :: size
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_synchronize
  interface
    function fftsmith_synchronize(device, stream) bind(c, name="fftsmith_synchronize") &
        result(status)
      import
      type(c_ptr), value :: device
      type(c_ptr), value :: stream
      integer(c_int) :: status
    end function
  end interface
  integer(c_int), parameter, public :: FFTSMITH_FORWARD = 0
  integer(c_int), parameter, public :: FFTSMITH_BACKWARD = 1
  integer(c_int), parameter, public :: FFTSMITH_REAL_FORWARD = 2
  integer(c_int), parameter, public :: FFTSMITH_REAL_BACKWARD = 3
  integer(c_int), parameter, public :: FFTSMITH_DCT = 4
  integer(c_int), parameter, public :: FFTSMITH_DST = 8
  integer(c_int), parameter, public :: FFTSMITH_SINGLE = 0
  integer(c_int), parameter, public :: FFTSMITH_DOUBLE = 1
  integer(c_int), parameter, public :: FFTSMITH_HALF = 2
  integer(c_int), parameter, public :: FFTSMITH_BFLOAT16 = 3
  integer(c_int), parameter, public :: FFTSMITH_IN_PLACE = 1
  integer(c_int), parameter, public :: FFTSMITH_PLANAR_INPUT = 2
  integer(c_int), parameter, public :: FFTSMITH_PLANAR_OUTPUT = 4
  integer(c_int), parameter, public :: FFTSMITH_SHARE_KERNELS = 8

  public :: fftsmith_plan_transform
  interface
    function c_fftsmith_plan_transform(device, kind, precision, rank, lengths, batch, &
        input_strides, output_strides, scale, flags, plan) &
        bind(c, name="fftsmith_plan_transform") result(status)
      import
      type(c_ptr), value :: device
      integer(c_int), value :: kind
      integer(c_int), value :: precision
      integer(c_int), value :: rank
      integer(c_int64_t), intent(in), optional :: lengths(*)
      integer(c_int64_t), value :: batch
      integer(c_int64_t), intent(in), optional :: input_strides(*)
      integer(c_int64_t), intent(in), optional :: output_strides(*)
      real(c_double), value :: scale
      integer(c_int), value :: flags
      type(c_ptr), intent(out) :: plan
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_graph_from_json
  interface
    function c_fftsmith_graph_from_json(json, graph) bind(c, name="fftsmith_graph_from_json") &
        result(status)
      import
      character(kind=c_char), intent(in) :: json(*)
      type(c_ptr), intent(out) :: graph
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_graph_from_file
  interface
    function c_fftsmith_graph_from_file(path, graph) bind(c, name="fftsmith_graph_from_file") &
        result(status)
      import
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr), intent(out) :: graph
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_graph_to_json
  interface
    function c_fftsmith_graph_to_json(graph, json) bind(c, name="fftsmith_graph_to_json") &
        result(status)
      import
      type(c_ptr), value :: graph
      type(c_ptr), intent(out) :: json
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_graph_hash
  interface
    function c_fftsmith_graph_hash(graph, hash) bind(c, name="fftsmith_graph_hash") &
        result(status)
      import
      type(c_ptr), value :: graph
      type(c_ptr), intent(out) :: hash
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_graph_destroy
  interface
    function fftsmith_graph_destroy(graph) bind(c, name="fftsmith_graph_destroy") result(status)
      import
      type(c_ptr), value :: graph
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_builder_create
  interface
    function c_fftsmith_builder_create(name, builder) bind(c, name="fftsmith_builder_create") &
        result(status)
      import
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), intent(out) :: builder
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_builder_input
  interface
    function c_fftsmith_builder_input(builder, name, dtype, shape, value) &
        bind(c, name="fftsmith_builder_input") result(status)
      import
      type(c_ptr), value :: builder
      character(kind=c_char), intent(in) :: name(*)
      character(kind=c_char), intent(in) :: dtype(*)
      character(kind=c_char), intent(in) :: shape(*)
      integer(c_int64_t), intent(out) :: value
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_builder_number
  interface
    function fftsmith_builder_number(builder, re, im, value) &
        bind(c, name="fftsmith_builder_number") result(status)
      import
      type(c_ptr), value :: builder
      real(c_double), value :: re
      real(c_double), value :: im
      integer(c_int64_t), intent(out) :: value
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_builder_apply
  interface
    function c_fftsmith_builder_apply(builder, operation, count, arguments, options, value) &
        bind(c, name="fftsmith_builder_apply") result(status)
      import
      type(c_ptr), value :: builder
      character(kind=c_char), intent(in) :: operation(*)
      integer(c_int), value :: count
      integer(c_int64_t), intent(in), optional :: arguments(*)
      character(kind=c_char), intent(in) :: options(*)
      integer(c_int64_t), intent(out) :: value
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_builder_output
  interface
    function c_fftsmith_builder_output(builder, name, value) &
        bind(c, name="fftsmith_builder_output") result(status)
      import
      type(c_ptr), value :: builder
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), value :: value
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_builder_update
  interface
    function c_fftsmith_builder_update(builder, input, output) &
        bind(c, name="fftsmith_builder_update") result(status)
      import
      type(c_ptr), value :: builder
      character(kind=c_char), intent(in) :: input(*)
      character(kind=c_char), intent(in) :: output(*)
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_builder_build
  interface
    function fftsmith_builder_build(builder, graph) bind(c, name="fftsmith_builder_build") &
        result(status)
      import
      type(c_ptr), value :: builder
      type(c_ptr), intent(out) :: graph
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_builder_destroy
  interface
    function fftsmith_builder_destroy(builder) bind(c, name="fftsmith_builder_destroy") &
        result(status)
      import
      type(c_ptr), value :: builder
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_layouts_create
  interface
    function fftsmith_layouts_create(layouts) bind(c, name="fftsmith_layouts_create") &
        result(status)
      import
      type(c_ptr), intent(out) :: layouts
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_layouts_extent
  interface
    function c_fftsmith_layouts_extent(layouts, name, value) &
        bind(c, name="fftsmith_layouts_extent") result(status)
      import
      type(c_ptr), value :: layouts
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), value :: value
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_layouts_input
  interface
    function c_fftsmith_layouts_input(layouts, name, rank, shape, strides) &
        bind(c, name="fftsmith_layouts_input") result(status)
      import
      type(c_ptr), value :: layouts
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: rank
      integer(c_int64_t), intent(in), optional :: shape(*)
      integer(c_int64_t), intent(in), optional :: strides(*)
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_layouts_output
  interface
    function c_fftsmith_layouts_output(layouts, name, rank, shape, strides) &
        bind(c, name="fftsmith_layouts_output") result(status)
      import
      type(c_ptr), value :: layouts
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: rank
      integer(c_int64_t), intent(in), optional :: shape(*)
      integer(c_int64_t), intent(in), optional :: strides(*)
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_layouts_in_place
  interface
    function fftsmith_layouts_in_place(layouts) bind(c, name="fftsmith_layouts_in_place") &
        result(status)
      import
      type(c_ptr), value :: layouts
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_layouts_input_box
  interface
    function c_fftsmith_layouts_input_box(layouts, name, rank, start, stop) &
        bind(c, name="fftsmith_layouts_input_box") result(status)
      import
      type(c_ptr), value :: layouts
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: rank
      integer(c_int64_t), intent(in), optional :: start(*)
      integer(c_int64_t), intent(in), optional :: stop(*)
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_layouts_output_box
  interface
    function c_fftsmith_layouts_output_box(layouts, name, rank, start, stop) &
        bind(c, name="fftsmith_layouts_output_box") result(status)
      import
      type(c_ptr), value :: layouts
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: rank
      integer(c_int64_t), intent(in), optional :: start(*)
      integer(c_int64_t), intent(in), optional :: stop(*)
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_layouts_destroy
  interface
    function fftsmith_layouts_destroy(layouts) bind(c, name="fftsmith_layouts_destroy") &
        result(status)
      import
      type(c_ptr), value :: layouts
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_plan_create
  interface
    function fftsmith_plan_create(device, graph, layouts, plan) &
        bind(c, name="fftsmith_plan_create") result(status)
      import
      type(c_ptr), value :: device
      type(c_ptr), value :: graph
      type(c_ptr), value :: layouts
      type(c_ptr), intent(out) :: plan
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_plan_counts
  interface
    function fftsmith_plan_counts(plan, inputs, outputs) bind(c, name="fftsmith_plan_counts") &
        result(status)
      import
      type(c_ptr), value :: plan
      integer(c_int), intent(out) :: inputs
      integer(c_int), intent(out) :: outputs
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_plan_workspace_size
  interface
    function fftsmith_plan_workspace_size(plan, size) &
        bind(c, name="fftsmith_plan_workspace_size") result(status)
      import
      type(c_ptr), value :: plan
      integer(c_size_t), intent(out) :: size
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_plan_enqueue
  interface
    function c_fftsmith_plan_enqueue(plan, inputs, outputs, stream, workspace, workspace_size) &
        bind(c, name="fftsmith_plan_enqueue") result(status)
      import
      type(c_ptr), value :: plan
      type(c_ptr), intent(in), optional :: inputs(*)
      type(c_ptr), intent(in), optional :: outputs(*)
      type(c_ptr), value :: stream
      type(c_ptr), value :: workspace
      integer(c_size_t), value :: workspace_size
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_plan_run
  interface
    function c_fftsmith_plan_run(plan, inputs, outputs) bind(c, name="fftsmith_plan_run") &
        result(status)
      import
      type(c_ptr), value :: plan
      type(c_ptr), intent(in), optional :: inputs(*)
      type(c_ptr), intent(in), optional :: outputs(*)
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_plan_to_pack
  interface
    function fftsmith_plan_to_pack(plan, pack, capacity, size) &
        bind(c, name="fftsmith_plan_to_pack") result(status)
      import
      type(c_ptr), value :: plan
      type(c_ptr), value :: pack
      integer(c_size_t), value :: capacity
      integer(c_size_t), intent(out) :: size
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_plan_destroy
  interface
    function fftsmith_plan_destroy(plan) bind(c, name="fftsmith_plan_destroy") result(status)
      import
      type(c_ptr), value :: plan
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_mpi_plan_create
  interface
    function fftsmith_mpi_plan_create(device, graph, layouts, communicator, plan) &
        bind(c, name="fftsmith_mpi_plan_create") result(status)
      import
      type(c_ptr), value :: device
      type(c_ptr), value :: graph
      type(c_ptr), value :: layouts
      integer(c_int), value :: communicator
      type(c_ptr), intent(out) :: plan
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_mpi_plan_create_with
  interface
    function fftsmith_mpi_plan_create_with(device, graph, layouts, rank, ranks, exchange, &
        context, plan) bind(c, name="fftsmith_mpi_plan_create_with") result(status)
      import
      type(c_ptr), value :: device
      type(c_ptr), value :: graph
      type(c_ptr), value :: layouts
      integer(c_int), value :: rank
      integer(c_int), value :: ranks
      type(c_funptr), value :: exchange
      type(c_ptr), value :: context
      type(c_ptr), intent(out) :: plan
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_mpi_plan_input_box
  interface
    function fftsmith_mpi_plan_input_box(plan, index, start, stop) &
        bind(c, name="fftsmith_mpi_plan_input_box") result(status)
      import
      type(c_ptr), value :: plan
      integer(c_int), value :: index
      integer(c_int64_t), intent(out) :: start(*)
      integer(c_int64_t), intent(out) :: stop(*)
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_mpi_plan_output_box
  interface
    function fftsmith_mpi_plan_output_box(plan, index, start, stop) &
        bind(c, name="fftsmith_mpi_plan_output_box") result(status)
      import
      type(c_ptr), value :: plan
      integer(c_int), value :: index
      integer(c_int64_t), intent(out) :: start(*)
      integer(c_int64_t), intent(out) :: stop(*)
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_mpi_plan_counts
  interface
    function fftsmith_mpi_plan_counts(plan, inputs, outputs) &
        bind(c, name="fftsmith_mpi_plan_counts") result(status)
      import
      type(c_ptr), value :: plan
      integer(c_int), intent(out) :: inputs
      integer(c_int), intent(out) :: outputs
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_mpi_plan_exchanges
  interface
    function fftsmith_mpi_plan_exchanges(plan, count) &
        bind(c, name="fftsmith_mpi_plan_exchanges") result(status)
      import
      type(c_ptr), value :: plan
      integer(c_int), intent(out) :: count
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_mpi_plan_bytes_sent
  interface
    function fftsmith_mpi_plan_bytes_sent(plan, size) &
        bind(c, name="fftsmith_mpi_plan_bytes_sent") result(status)
      import
      type(c_ptr), value :: plan
      integer(c_size_t), intent(out) :: size
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_mpi_plan_run
  interface
    function c_fftsmith_mpi_plan_run(plan, inputs, outputs) &
        bind(c, name="fftsmith_mpi_plan_run") result(status)
      import
      type(c_ptr), value :: plan
      type(c_ptr), intent(in), optional :: inputs(*)
      type(c_ptr), intent(in), optional :: outputs(*)
      integer(c_int) :: status
    end function
  end interface

  public :: fftsmith_mpi_plan_destroy
  interface
    function fftsmith_mpi_plan_destroy(plan) bind(c, name="fftsmith_mpi_plan_destroy") &
        result(status)
      import
      type(c_ptr), value :: plan
      integer(c_int) :: status
    end function
  end interface

  interface
    function strlen(text) bind(c) result(length)
      import
      type(c_ptr), value :: text
      integer(c_size_t) :: length
    end function
  end interface

contains

  function fftsmith_error_message() result(status)
    character(:), allocatable :: status
    status = from_c(c_fftsmith_error_message())
  end function

  function fftsmith_check_length(name, length, needed) result(status)
    character(*), intent(in) :: name
    integer(c_int), value :: length
    integer(c_int), value :: needed
    integer(c_int) :: status
    status = c_fftsmith_check_length(trim(name) // c_null_char, length, needed)
  end function

  function fftsmith_version() result(status)
    character(:), allocatable :: status
    status = from_c(c_fftsmith_version())
  end function

  function fftsmith_device_open(name, device) result(status)
    character(*), intent(in) :: name
    type(c_ptr), intent(out) :: device
    integer(c_int) :: status
    status = c_fftsmith_device_open(trim(name) // c_null_char, device)
  end function

  function fftsmith_device_name(device, name) result(status)
    type(c_ptr), value :: device
    character(:), allocatable, intent(out) :: name
    integer(c_int) :: status
    type(c_ptr) :: name_in_c
    status = c_fftsmith_device_name(device, name_in_c)
    if (status == FFTSMITH_OK) name = from_c(name_in_c)
  end function

  function fftsmith_device_target(device, target) result(status)
    type(c_ptr), value :: device
    character(:), allocatable, intent(out) :: target
    integer(c_int) :: status
    type(c_ptr) :: target_in_c
    status = c_fftsmith_device_target(device, target_in_c)
    if (status == FFTSMITH_OK) target = from_c(target_in_c)
  end function

  function fftsmith_device_set_cache_dir(device, path) result(status)
    type(c_ptr), value :: device
    character(*), intent(in) :: path
    integer(c_int) :: status
    status = c_fftsmith_device_set_cache_dir(device, trim(path) // c_null_char)
  end function

  function fftsmith_device_add_pack_file(device, path) result(status)
    type(c_ptr), value :: device
    character(*), intent(in) :: path
    integer(c_int) :: status
    status = c_fftsmith_device_add_pack_file(device, trim(path) // c_null_char)
  end function

  function fftsmith_plan_transform(device, kind, precision, rank, lengths, batch, input_strides, &
      output_strides, scale, flags, plan) result(status)
    type(c_ptr), value :: device
    integer(c_int), value :: kind
    integer(c_int), value :: precision
    integer(c_int), value :: rank
    integer(c_int64_t), intent(in), optional, contiguous :: lengths(:)
    integer(c_int64_t), value :: batch
    integer(c_int64_t), intent(in), optional, contiguous :: input_strides(:)
    integer(c_int64_t), intent(in), optional, contiguous :: output_strides(:)
    real(c_double), value :: scale
    integer(c_int), value :: flags
    type(c_ptr), intent(out) :: plan
    integer(c_int) :: status
    if (present(lengths)) then
      status = fftsmith_check_length("lengths", size(lengths), rank)
      if (status /= FFTSMITH_OK) return
    end if
    if (present(input_strides)) then
      status = fftsmith_check_length("input_strides", size(input_strides), rank + 1)
      if (status /= FFTSMITH_OK) return
    end if
    if (present(output_strides)) then
      status = fftsmith_check_length("output_strides", size(output_strides), rank + 1)
      if (status /= FFTSMITH_OK) return
    end if
    status = c_fftsmith_plan_transform(device, kind, precision, rank, lengths, batch, &
        input_strides, output_strides, scale, flags, plan)
  end function

  function fftsmith_graph_from_json(json, graph) result(status)
    character(*), intent(in) :: json
    type(c_ptr), intent(out) :: graph
    integer(c_int) :: status
    status = c_fftsmith_graph_from_json(trim(json) // c_null_char, graph)
  end function

  function fftsmith_graph_from_file(path, graph) result(status)
    character(*), intent(in) :: path
    type(c_ptr), intent(out) :: graph
    integer(c_int) :: status
    status = c_fftsmith_graph_from_file(trim(path) // c_null_char, graph)
  end function

  function fftsmith_graph_to_json(graph, json) result(status)
    type(c_ptr), value :: graph
    character(:), allocatable, intent(out) :: json
    integer(c_int) :: status
    type(c_ptr) :: json_in_c
    status = c_fftsmith_graph_to_json(graph, json_in_c)
    if (status == FFTSMITH_OK) json = from_c(json_in_c)
  end function

  function fftsmith_graph_hash(graph, hash) result(status)
    type(c_ptr), value :: graph
    character(:), allocatable, intent(out) :: hash
    integer(c_int) :: status
    type(c_ptr) :: hash_in_c
    status = c_fftsmith_graph_hash(graph, hash_in_c)
    if (status == FFTSMITH_OK) hash = from_c(hash_in_c)
  end function

  function fftsmith_builder_create(name, builder) result(status)
    character(*), intent(in) :: name
    type(c_ptr), intent(out) :: builder
    integer(c_int) :: status
    status = c_fftsmith_builder_create(trim(name) // c_null_char, builder)
  end function

  function fftsmith_builder_input(builder, name, dtype, shape, value) result(status)
    type(c_ptr), value :: builder
    character(*), intent(in) :: name
    character(*), intent(in) :: dtype
    character(*), intent(in) :: shape
    integer(c_int64_t), intent(out) :: value
    integer(c_int) :: status
    status = c_fftsmith_builder_input(builder, trim(name) // c_null_char, &
        trim(dtype) // c_null_char, trim(shape) // c_null_char, value)
  end function

  function fftsmith_builder_apply(builder, operation, count, arguments, options, value) &
      result(status)
    type(c_ptr), value :: builder
    character(*), intent(in) :: operation
    integer(c_int), value :: count
    integer(c_int64_t), intent(in), optional, contiguous :: arguments(:)
    character(*), intent(in) :: options
    integer(c_int64_t), intent(out) :: value
    integer(c_int) :: status
    if (present(arguments)) then
      status = fftsmith_check_length("arguments", size(arguments), count)
      if (status /= FFTSMITH_OK) return
    end if
    status = c_fftsmith_builder_apply(builder, trim(operation) // c_null_char, count, arguments, &
        trim(options) // c_null_char, value)
  end function

  function fftsmith_builder_output(builder, name, value) result(status)
    type(c_ptr), value :: builder
    character(*), intent(in) :: name
    integer(c_int64_t), value :: value
    integer(c_int) :: status
    status = c_fftsmith_builder_output(builder, trim(name) // c_null_char, value)
  end function

  function fftsmith_builder_update(builder, input, output) result(status)
    type(c_ptr), value :: builder
    character(*), intent(in) :: input
    character(*), intent(in) :: output
    integer(c_int) :: status
    status = c_fftsmith_builder_update(builder, trim(input) // c_null_char, &
        trim(output) // c_null_char)
  end function

  function fftsmith_layouts_extent(layouts, name, value) result(status)
    type(c_ptr), value :: layouts
    character(*), intent(in) :: name
    integer(c_int64_t), value :: value
    integer(c_int) :: status
    status = c_fftsmith_layouts_extent(layouts, trim(name) // c_null_char, value)
  end function

  function fftsmith_layouts_input(layouts, name, rank, shape, strides) result(status)
    type(c_ptr), value :: layouts
    character(*), intent(in) :: name
    integer(c_int), value :: rank
    integer(c_int64_t), intent(in), optional, contiguous :: shape(:)
    integer(c_int64_t), intent(in), optional, contiguous :: strides(:)
    integer(c_int) :: status
    if (present(shape)) then
      status = fftsmith_check_length("shape", size(shape), rank)
      if (status /= FFTSMITH_OK) return
    end if
    if (present(strides)) then
      status = fftsmith_check_length("strides", size(strides), rank)
      if (status /= FFTSMITH_OK) return
    end if
    status = c_fftsmith_layouts_input(layouts, trim(name) // c_null_char, rank, shape, strides)
  end function

  function fftsmith_layouts_output(layouts, name, rank, shape, strides) result(status)
    type(c_ptr), value :: layouts
    character(*), intent(in) :: name
    integer(c_int), value :: rank
    integer(c_int64_t), intent(in), optional, contiguous :: shape(:)
    integer(c_int64_t), intent(in), optional, contiguous :: strides(:)
    integer(c_int) :: status
    if (present(shape)) then
      status = fftsmith_check_length("shape", size(shape), rank)
      if (status /= FFTSMITH_OK) return
    end if
    if (present(strides)) then
      status = fftsmith_check_length("strides", size(strides), rank)
      if (status /= FFTSMITH_OK) return
    end if
    status = c_fftsmith_layouts_output(layouts, trim(name) // c_null_char, rank, shape, strides)
  end function

  function fftsmith_layouts_input_box(layouts, name, rank, start, stop) result(status)
    type(c_ptr), value :: layouts
    character(*), intent(in) :: name
    integer(c_int), value :: rank
    integer(c_int64_t), intent(in), optional, contiguous :: start(:)
    integer(c_int64_t), intent(in), optional, contiguous :: stop(:)
    integer(c_int) :: status
    if (present(start)) then
      status = fftsmith_check_length("start", size(start), rank)
      if (status /= FFTSMITH_OK) return
    end if
    if (present(stop)) then
      status = fftsmith_check_length("stop", size(stop), rank)
      if (status /= FFTSMITH_OK) return
    end if
    status = c_fftsmith_layouts_input_box(layouts, trim(name) // c_null_char, rank, start, stop)
  end function

  function fftsmith_layouts_output_box(layouts, name, rank, start, stop) result(status)
    type(c_ptr), value :: layouts
    character(*), intent(in) :: name
    integer(c_int), value :: rank
    integer(c_int64_t), intent(in), optional, contiguous :: start(:)
    integer(c_int64_t), intent(in), optional, contiguous :: stop(:)
    integer(c_int) :: status
    if (present(start)) then
      status = fftsmith_check_length("start", size(start), rank)
      if (status /= FFTSMITH_OK) return
    end if
    if (present(stop)) then
      status = fftsmith_check_length("stop", size(stop), rank)
      if (status /= FFTSMITH_OK) return
    end if
    status = c_fftsmith_layouts_output_box(layouts, trim(name) // c_null_char, rank, start, &
        stop)
  end function

  function fftsmith_plan_enqueue(plan, inputs, outputs, stream, workspace, workspace_size) &
      result(status)
    type(c_ptr), value :: plan
    type(c_ptr), intent(in), optional, contiguous :: inputs(:)
    type(c_ptr), intent(in), optional, contiguous :: outputs(:)
    type(c_ptr), value :: stream
    type(c_ptr), value :: workspace
    integer(c_size_t), value :: workspace_size
    integer(c_int) :: status
    integer(c_int) :: input_count, output_count
    status = fftsmith_plan_counts(plan, input_count, output_count)
    if (status /= FFTSMITH_OK) return
    if (present(inputs)) then
      status = fftsmith_check_length("inputs", size(inputs), input_count)
      if (status /= FFTSMITH_OK) return
    end if
    if (present(outputs)) then
      status = fftsmith_check_length("outputs", size(outputs), output_count)
      if (status /= FFTSMITH_OK) return
    end if
    status = c_fftsmith_plan_enqueue(plan, inputs, outputs, stream, workspace, workspace_size)
  end function

  function fftsmith_plan_run(plan, inputs, outputs) result(status)
    type(c_ptr), value :: plan
    type(c_ptr), intent(in), optional, contiguous :: inputs(:)
    type(c_ptr), intent(in), optional, contiguous :: outputs(:)
    integer(c_int) :: status
    integer(c_int) :: input_count, output_count
    status = fftsmith_plan_counts(plan, input_count, output_count)
    if (status /= FFTSMITH_OK) return
    if (present(inputs)) then
      status = fftsmith_check_length("inputs", size(inputs), input_count)
      if (status /= FFTSMITH_OK) return
    end if
    if (present(outputs)) then
      status = fftsmith_check_length("outputs", size(outputs), output_count)
      if (status /= FFTSMITH_OK) return
    end if
    status = c_fftsmith_plan_run(plan, inputs, outputs)
  end function

  function fftsmith_mpi_plan_run(plan, inputs, outputs) result(status)
    type(c_ptr), value :: plan
    type(c_ptr), intent(in), optional, contiguous :: inputs(:)
    type(c_ptr), intent(in), optional, contiguous :: outputs(:)
    integer(c_int) :: status
    integer(c_int) :: input_count, output_count
    status = fftsmith_mpi_plan_counts(plan, input_count, output_count)
    if (status /= FFTSMITH_OK) return
    if (present(inputs)) then
      status = fftsmith_check_length("inputs", size(inputs), input_count)
      if (status /= FFTSMITH_OK) return
    end if
    if (present(outputs)) then
      status = fftsmith_check_length("outputs", size(outputs), output_count)
      if (status /= FFTSMITH_OK) return
    end if
    status = c_fftsmith_mpi_plan_run(plan, inputs, outputs)
  end function

  function from_c(start) result(text)
    type(c_ptr), intent(in) :: start
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(start, letters, [strlen(start)])
    allocate (character(size(letters)) :: text)
    if (size(letters) > 0) text = transfer(letters, text)
  end function
end module
