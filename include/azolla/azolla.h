/* Azolla's C interface: load an ONNX model, inspect it, and run it.
 *
 * Conventions
 * - A function that can fail returns an azl_status: NULL for success, else an error that the caller
 *   releases. On failure, what it would have created is set to NULL.
 * - A function that returns something else cannot fail. Given a NULL handle, the wrong kind of
 *   value or an index out of range, it returns 0 or NULL (-1 for a declared rank or size).
 * - Each *_release function accepts NULL.
 * - A const pointer that is returned belongs to the handle it came from, and lives as long.
 * - Text and paths are UTF-8.
 * - Any number of threads may use a handle at once through the functions that take it as const.
 * - Later releases may add enumerators. The existing ones keep their numbers.
 */
#ifndef AZOLLA_AZOLLA_H
#define AZOLLA_AZOLLA_H

#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(AZL_BUILDING_LIBRARY)
#define AZL_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define AZL_API __attribute__((visibility("default")))
#else
#define AZL_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ---------------------------------------------------------------------------------- */

/** An error: a code and a message. */
typedef struct azl_status azl_status;

/** The kind of an error. */
typedef int32_t azl_code;
enum {
  AZL_OK = 0,
  AZL_INVALID_ARGUMENT = 1, /**< The caller's inputs or options are wrong. */
  AZL_FILE_ACCESS = 2,      /**< A file is missing, or cannot be read or written. */
  AZL_INVALID_FILE = 3,     /**< The bytes are not in the expected format. */
  AZL_INVALID_MODEL = 4,    /**< The model parses but breaks the rules of ONNX. */
  AZL_UNSUPPORTED = 5,      /**< The model is valid but needs something that Azolla lacks. */
  AZL_RUN_FAILED = 6,       /**< A node cannot work on the values that it was given. */
  AZL_OUT_OF_MEMORY = 7,    /**< An allocation failed or would pass the memory limit. */
  AZL_CANCELLED = 8,        /**< The caller asked for the work to stop. */
  AZL_INTERNAL = 9          /**< A bug in Azolla. */
};

/** The error's code; AZL_OK for NULL. */
AZL_API azl_code azl_status_code(const azl_status* status);

/** What went wrong, for a person to read; "" for NULL. It may quote text from the model. */
AZL_API const char* azl_status_message(const azl_status* status);

/** A new error, for a custom operator to return. */
AZL_API azl_status* azl_status_create(azl_code code, const char* message);

/** Frees an error. */
AZL_API void azl_status_release(azl_status* status);

/* ---- The library ----------------------------------------------------------------------------- */

/** The library's version, such as "1.2.3". */
AZL_API const char* azl_version(void);

/** The name of a provider that this release knows, or NULL past the last one. */
AZL_API const char* azl_provider_name(size_t index);

/** Why that provider cannot be used on this machine, or NULL if it can. */
AZL_API const char* azl_provider_unavailable_reason(size_t index);

/** Succeeds if the provider of this name can be used on this machine, and otherwise says why not.
 *  Unlike the two functions above it loads no other provider, and knows a provider's other names.
 */
AZL_API azl_status* azl_provider_check(const char* name);

/** Frees text that a function returned through a `char**`. */
AZL_API void azl_text_release(char* text);

/* ---- Devices --------------------------------------------------------------------------------- */

/** Memory that the host cannot address, with a queue of work. NULL stands for the host. A device
 *  lives as long as the process. */
typedef struct azl_device azl_device;

/** The device of a kind ("cuda", "rocm" or "opencl") and index. For "cpu" it is NULL. */
AZL_API azl_status* azl_device_find(const char* kind, int32_t index, const azl_device** device);

/** The device's kind; "cpu" for NULL. */
AZL_API const char* azl_device_kind(const azl_device* device);

/** Which of that kind it is. */
AZL_API int32_t azl_device_index(const azl_device* device);

/** The device's queue, as DLPack numbers streams. Inputs must be ready in that queue's order. */
AZL_API intptr_t azl_device_stream(const azl_device* device);

/** Has another stream wait for the work that is now in the device's queue. */
AZL_API azl_status* azl_device_make_wait(const azl_device* device, intptr_t stream);

/** Waits for the work in the device's queue. A run may return before its work there is done. */
AZL_API azl_status* azl_device_synchronize(const azl_device* device);

/* ---- Values ---------------------------------------------------------------------------------- */

/** An element type. The numbers are those of ONNX's TensorProto.DataType. */
typedef int32_t azl_dtype;
enum {
  AZL_UNDEFINED = 0,
  AZL_FLOAT32 = 1,
  AZL_UINT8 = 2,
  AZL_INT8 = 3,
  AZL_UINT16 = 4,
  AZL_INT16 = 5,
  AZL_INT32 = 6,
  AZL_INT64 = 7,
  AZL_STRING = 8, /**< Each element is an azl_string. */
  AZL_BOOL = 9,   /**< One byte, 0 or 1. */
  AZL_FLOAT16 = 10,
  AZL_FLOAT64 = 11,
  AZL_UINT32 = 12,
  AZL_UINT64 = 13,
  AZL_COMPLEX64 = 14,
  AZL_COMPLEX128 = 15,
  AZL_BFLOAT16 = 16,
  AZL_FLOAT8_E4M3FN = 17,
  AZL_FLOAT8_E4M3FNUZ = 18,
  AZL_FLOAT8_E5M2 = 19,
  AZL_FLOAT8_E5M2FNUZ = 20,
  AZL_UINT4 = 21, /**< Types under 8 bits are packed, the first element in the lowest bits. */
  AZL_INT4 = 22,
  AZL_FLOAT4_E2M1FN = 23,
  AZL_FLOAT8_E8M0FNU = 24,
  AZL_UINT2 = 25,
  AZL_INT2 = 26,
  AZL_FLOAT6_E2M3FN = 27,
  AZL_FLOAT6_E3M2FN = 28
};

/** The type's name in NumPy or ml_dtypes, such as "float32"; NULL for an unknown number. */
AZL_API const char* azl_dtype_name(azl_dtype dtype);

/** The bits that one element takes. */
AZL_API size_t azl_dtype_bits(azl_dtype dtype);

/** An element of a string tensor. The characters are not followed by a zero. */
typedef struct azl_string {
  const char* data;
  uint64_t size;
} azl_string;

/** What a value is, or what a model declares it to be. */
typedef int32_t azl_kind;
enum {
  AZL_KIND_NONE = 0, /**< Of a value: an empty optional. Of a type: the model does not say. */
  AZL_KIND_TENSOR = 1,
  AZL_KIND_SEQUENCE = 2,
  AZL_KIND_MAP = 3,
  AZL_KIND_OPTIONAL = 4 /**< Of types only: an optional value is its element, or NULL. */
};

/** A dense row-major tensor, a sequence or a map. NULL stands for an empty optional. */
typedef struct azl_value azl_value;

/** A tensor over the caller's memory, which must stay valid while the tensor is used. Only a run
 *  that is given the tensor as an output writes to it. */
AZL_API azl_status* azl_tensor_borrow(azl_dtype dtype, const int64_t* dims, size_t rank,
                                      const void* data, azl_value** tensor);

/** A tensor that owns a copy of `data`, the characters of strings included. With NULL `data` it
 *  holds zeros. */
AZL_API azl_status* azl_tensor_create(azl_dtype dtype, const int64_t* dims, size_t rank,
                                      const void* data, azl_value** tensor);

/** As azl_tensor_borrow, over a device's memory. There the elements are numeric and aligned. */
AZL_API azl_status* azl_tensor_borrow_on(const azl_device* device, azl_dtype dtype,
                                         const int64_t* dims, size_t rank, const void* data,
                                         azl_value** tensor);

/** A numeric tensor that owns uninitialised memory on a device. */
AZL_API azl_status* azl_tensor_allocate(const azl_device* device, azl_dtype dtype,
                                        const int64_t* dims, size_t rank, azl_value** tensor);

/** Copies the elements of a numeric tensor to another of its type and shape, wherever they are. */
AZL_API azl_status* azl_tensor_copy(const azl_value* from, azl_value* to);

/** A sequence that shares the elements of `items`, or copies those that are on a device. The items
 * may be released afterwards. */
AZL_API azl_status* azl_sequence_create(const azl_value* const* items, size_t count,
                                        azl_value** sequence);

/** A map that shares two one-dimensional tensors of equal length. Keys are integers or strings. */
AZL_API azl_status* azl_map_create(const azl_value* keys, const azl_value* values, azl_value** map);

/** Adds a reference to `value` and returns it. Each reference is released once. */
AZL_API azl_value* azl_value_retain(const azl_value* value);

/** Drops a reference; the last one frees the value. */
AZL_API void azl_value_release(azl_value* value);

/** What the value is. */
AZL_API azl_kind azl_value_kind(const azl_value* value);

/** A tensor's element type. */
AZL_API azl_dtype azl_tensor_dtype(const azl_value* tensor);

/** A tensor's number of axes. */
AZL_API size_t azl_tensor_rank(const azl_value* tensor);

/** A tensor's sizes, one for each axis. */
AZL_API const int64_t* azl_tensor_dims(const azl_value* tensor);

/** A tensor's number of elements. */
AZL_API size_t azl_tensor_count(const azl_value* tensor);

/** A tensor's elements, in the memory of its device. */
AZL_API void* azl_tensor_data(const azl_value* tensor);

/** Where a tensor's elements are. */
AZL_API const azl_device* azl_tensor_device(const azl_value* tensor);

/** A sequence's number of items. */
AZL_API size_t azl_sequence_count(const azl_value* sequence);

/** A new reference to one item of a sequence. */
AZL_API azl_status* azl_sequence_item(const azl_value* sequence, size_t index, azl_value** item);

/** New references to the two tensors of a map. */
AZL_API azl_status* azl_map_items(const azl_value* map, azl_value** keys, azl_value** values);

/* ---- Declared types -------------------------------------------------------------------------- */

/** What a model declares about an input or an output. It belongs to the session. */
typedef struct azl_type azl_type;

/** The type as ONNX spells it: "tensor(float)", "seq(map(int64,tensor(float)))". */
AZL_API const char* azl_type_text(const azl_type* type);

/** What kind of value has this type. */
AZL_API azl_kind azl_type_kind(const azl_type* type);

/** The type of a tensor's elements, or of a map's keys. */
AZL_API azl_dtype azl_type_dtype(const azl_type* type);

/** The type of a sequence's items, a map's values or an optional's element. */
AZL_API const azl_type* azl_type_element(const azl_type* type);

/** A tensor's number of axes, or -1 if that is not declared. */
AZL_API int64_t azl_type_rank(const azl_type* type);

/** The size of an axis, or -1 if that is not fixed. */
AZL_API int64_t azl_type_dim(const azl_type* type, size_t axis);

/** The name of an axis whose size is not fixed, such as "batch"; NULL if it has none. */
AZL_API const char* azl_type_dim_name(const azl_type* type, size_t axis);

/* ---- Loading --------------------------------------------------------------------------------- */

/** How to load a model. A session keeps no reference to its options. */
typedef struct azl_options azl_options;

/** The default options. */
AZL_API azl_status* azl_options_create(azl_options** options);

/** Frees options. */
AZL_API void azl_options_release(azl_options* options);

/** The threads that one run may use, the caller's included. The default, 0, is every core. */
AZL_API azl_status* azl_options_set_threads(azl_options* options, int32_t threads);

/** Whether the graph is rewritten and fused for speed. The default is 1. */
AZL_API azl_status* azl_options_set_optimize(azl_options* options, int optimize);

/** Bounds the bytes of one run's intermediate and output tensors. The default, 0, is no bound. */
AZL_API azl_status* azl_options_set_memory_limit(azl_options* options, uint64_t bytes);

/** Fixes the size of the inputs' axes that are called `name`. */
AZL_API azl_status* azl_options_set_dim(azl_options* options, const char* name, int64_t size);

/** The same for the axes that have a denotation, such as "DATA_BATCH". */
AZL_API azl_status* azl_options_set_denoted_dim(azl_options* options, const char* denotation,
                                                int64_t size);

/** Replaces the main graph's initializer of this name, if there is one, with a tensor of the same
 *  type and shape. A tensor that owns host memory is shared, and must not change afterwards. */
AZL_API azl_status* azl_options_set_initializer(azl_options* options, const char* name,
                                                const azl_value* tensor);

/** Whether the session records its runs until azl_session_end_profiling. The default is 0. */
AZL_API azl_status* azl_options_set_profiling(azl_options* options, int profiling);

/** Where a model that is loaded from bytes finds its external data. Without it, it may have none.
 */
AZL_API azl_status* azl_options_set_data_folder(azl_options* options, const char* folder);

/** Keeps the model's packed weights in `folder`, which is made if need be. Later loads map them
 * from there, and processes share their memory. Files that are stale or damaged are rebuilt, and
 * any may be deleted. The default, "", is no cache. */
AZL_API azl_status* azl_options_set_cache_folder(azl_options* options, const char* folder);

/** Asks for a provider, after those already added. The CPU always comes last. Loading fails if the
 *  provider is unavailable. */
AZL_API azl_status* azl_options_add_provider(azl_options* options, const char* name);

/** Sets an option, such as "device_id", of a provider that has been added under this name. */
AZL_API azl_status* azl_options_set_provider_option(azl_options* options, const char* provider,
                                                    const char* key, const char* value);

/** Sets a config entry, under ONNX Runtime's key: "session.disable_cpu_ep_fallback" to "1". Keys
 *  that Azolla does not know have no effect. */
AZL_API azl_status* azl_options_set_config(azl_options* options, const char* key,
                                           const char* value);

/** A loaded model. */
typedef struct azl_session azl_session;

/** Loads a model. The file is mapped, and must not be overwritten in place while the session
 *  lives. `options` may be NULL. */
AZL_API azl_status* azl_session_load_file(const char* path, const azl_options* options,
                                          azl_session** session);

/** Loads a model from a copy of `bytes`. `options` may be NULL. */
AZL_API azl_status* azl_session_load_bytes(const void* bytes, size_t size,
                                           const azl_options* options, azl_session** session);

/** Frees a session, which no thread may be running. The values that it returned stay valid. */
AZL_API void azl_session_release(azl_session* session);

/* ---- Inspecting ------------------------------------------------------------------------------ */

/** The number of inputs, including those that have a default in the model. */
AZL_API size_t azl_session_input_count(const azl_session* session);

/** The number of inputs that have no default. They come first. */
AZL_API size_t azl_session_required_input_count(const azl_session* session);

/** An input's name. */
AZL_API const char* azl_session_input_name(const azl_session* session, size_t index);

/** An input's declared type. */
AZL_API const azl_type* azl_session_input_type(const azl_session* session, size_t index);

/** The number of outputs. */
AZL_API size_t azl_session_output_count(const azl_session* session);

/** An output's name. */
AZL_API const char* azl_session_output_name(const azl_session* session, size_t index);

/** An output's declared type. Exporters get shapes wrong: the result's own shape is what counts. */
AZL_API const azl_type* azl_session_output_type(const azl_session* session, size_t index);

/** An output's declared type, with what that leaves open filled in where the graph shows it. */
AZL_API azl_status* azl_session_infer_output_type(const azl_session* session, size_t index,
                                                  const azl_type** type);

/** The name of a provider that the session uses, in order of preference; NULL past the last. */
AZL_API const char* azl_session_provider(const azl_session* session, size_t index);

/** A field of the model: "producer_name", "producer_version", "domain", "description",
 *  "graph_name", "graph_description", or in decimal "version" and "ir_version". */
AZL_API const char* azl_session_property(const azl_session* session, const char* name);

/** The key of one of the model's own metadata entries; NULL past the last. */
AZL_API const char* azl_session_metadata_key(const azl_session* session, size_t index);

/** The value of that entry. */
AZL_API const char* azl_session_metadata_value(const azl_session* session, size_t index);

/** The graph that runs, one node a line, for a person to read. The form may change between
 *  releases. Free it with azl_text_release. */
AZL_API azl_status* azl_session_plan(const azl_session* session, char** text);

/** The bytes that the session was loaded from, even if their files have since been replaced or
 *  removed; NULL past the last. The first is the model, whose `location` is "". The others hold its
 *  external data, and `location` is what the model calls them. */
AZL_API const void* azl_session_file(const azl_session* session, size_t index,
                                     const char** location, size_t* size);

/** Writes the model as an ONNX file, with the options' sizes and initializers but no rewrites. */
AZL_API azl_status* azl_session_save(const azl_session* session, const char* path);

/** Stops recording runs, and writes what was recorded as a Chrome trace. */
AZL_API azl_status* azl_session_end_profiling(const azl_session* session, const char* path);

/* ---- Running --------------------------------------------------------------------------------- */

/** Controls runs. Many runs may share one at the same time. */
typedef struct azl_run_options azl_run_options;

/** The default run options. */
AZL_API azl_status* azl_run_options_create(azl_run_options** options);

/** Frees run options, which no run may be using. */
AZL_API void azl_run_options_release(azl_run_options* options);

/** While this is set, runs with these options end with AZL_CANCELLED before their next node. It
 *  may be called during a run, from any thread or a signal handler. */
AZL_API void azl_run_options_set_cancelled(azl_run_options* options, int cancelled);

/** Has a long run call `should_stop` a few times a second, on the thread that started it. Any
 *  answer but 0 ends the run with AZL_CANCELLED. Set it before the run; NULL removes it. */
AZL_API void azl_run_options_set_stop_check(azl_run_options* options,
                                            int (*should_stop)(void* user_data), void* user_data);

/** Runs the model. Many threads may run one session at once, and it stays usable after a failure.
 *
 *  `inputs` are only read, and only during the call. A NULL entry is left out: an empty optional,
 *  or an input that takes its default. With NULL `input_names` they are in the session's order.
 *
 *  Each entry of `outputs` must be set. One that is NULL receives a new value, which the caller
 *  releases (it stays NULL for an empty optional, and on failure). Any other is a numeric tensor of
 *  the result's type and shape, which the run fills. It may overlap an input tensor, at the cost of
 *  a copy, but no other value. With NULL `output_names` the outputs are in the session's order.
 *
 *  `output_names` may also name any other value of the main graph. Each such list of names is
 *  compiled on first use.
 *
 *  Inputs and buffers may be on any device. New values are on the host. `options` may be NULL. */
AZL_API azl_status* azl_session_run(const azl_session* session, const azl_run_options* options,
                                    const char* const* input_names, const azl_value* const* inputs,
                                    size_t input_count, const char* const* output_names,
                                    azl_value** outputs, size_t output_count);

/** As azl_session_run, with a device for each output. A new numeric tensor is put there. */
AZL_API azl_status* azl_session_run_to(const azl_session* session, const azl_run_options* options,
                                       const char* const* input_names,
                                       const azl_value* const* inputs, size_t input_count,
                                       const char* const* output_names, azl_value** outputs,
                                       size_t output_count,
                                       const azl_device* const* output_devices);

/* ---- Custom operators ------------------------------------------------------------------------ */

/** One run of one node of a custom operator. It and its values are valid only during the call. */
typedef struct azl_call azl_call;

/** Sets the call's outputs from its inputs, which are on the host and must not be changed. It
 *  returns NULL, or an error that the library releases. Many threads may call it at once. */
typedef azl_status* (*azl_operator)(void* user_data, azl_call* call);

/** Has `run` compute the nodes of this domain and operator type, in place of any other meaning. No
 *  shape rule is needed: the nodes after it are compiled for what it returns. `release` may be
 *  NULL; it is called when no options or session need `user_data`, or if this function fails. */
AZL_API azl_status* azl_options_add_operator(azl_options* options, const char* domain,
                                             const char* name, azl_operator run, void* user_data,
                                             void (*release)(void* user_data));

/** The node's number of inputs. */
AZL_API size_t azl_call_input_count(const azl_call* call);

/** An input; NULL if it is omitted. */
AZL_API const azl_value* azl_call_input(const azl_call* call, size_t index);

/** The name of one of the node's attributes; NULL past the last. */
AZL_API const char* azl_call_attribute_name(const azl_call* call, size_t index);

/** An attribute as a tensor, or NULL if the node lacks it. A float32, int64 or string is a scalar,
 *  and a list of them has one axis. */
AZL_API const azl_value* azl_call_attribute(const azl_call* call, const char* name);

/** The node's number of outputs. */
AZL_API size_t azl_call_output_count(const azl_call* call);

/** Sets an output. Borrowed memory is copied, and other memory must not change afterwards. An
 *  output that is not set is an empty optional. */
AZL_API azl_status* azl_call_set_output(azl_call* call, size_t index, const azl_value* value);

/* ---- State ---------------------------------------------------------------------------------- */

/** One stream of runs, in which linked outputs feed inputs of the next run without leaving the
 *  library: a decoder's keys and values, or an RNN's state. An output that extends its input grows
 *  in place. A session may have many. Using one from two threads at once is an error. */
typedef struct azl_state azl_state;

/** A state in which each of `output_names` feeds the input at the same place in `input_names`. With
 *  no links, every output "present..." feeds the input "past_key_values..." or "past..." that has
 *  the same ending. The state keeps the session alive. */
AZL_API azl_status* azl_state_create(const azl_session* session, const char* const* output_names,
                                     const char* const* input_names, size_t link_count,
                                     azl_state** state);

/** Frees a state, which no thread may be using. */
AZL_API void azl_state_release(azl_state* state);

/** The name of a link's output; NULL past the last link. */
AZL_API const char* azl_state_output_name(const azl_state* state, size_t link);

/** The name of a link's input. */
AZL_API const char* azl_state_input_name(const azl_state* state, size_t link);

/** As azl_session_run, except that every entry of `outputs` must be NULL, and that without
 *  `output_names` they are the outputs that are not linked. A linked one is copied if it is named.
 *
 *  A linked input that is given replaces the kept value. One that has neither takes its default, or
 *  else starts as zeros: empty along an axis that grows, and otherwise as long as other inputs'
 * axes of that name, or 1. Where the model does not show whether an axis grows, leaving it out is
 * an error. After a failed run the state is as it was before. */
AZL_API azl_status* azl_state_run(azl_state* state, const azl_run_options* options,
                                  const char* const* input_names, const azl_value* const* inputs,
                                  size_t input_count, const char* const* output_names,
                                  azl_value** outputs, size_t output_count);

/** A copy of what is kept for the link whose input or output has this name; NULL before a run. */
AZL_API azl_status* azl_state_value(azl_state* state, const char* name, azl_value** value);

/** Forgets what is kept, so that the next run starts afresh. */
AZL_API azl_status* azl_state_reset(azl_state* state);

/* ---- Tools ----------------------------------------------------------------------------------- */

/** Receives a JSON object that tells how a tool is getting on. Any answer but 0 cancels the tool.
 */
typedef int (*azl_progress)(void* user_data, const char* event);

/** Runs one of the tools behind the command line: "devices" (the processor, its instruction set
 *  and the providers), "info", "run", "bench" or "test".
 *
 *  `request` is a JSON object, or NULL for an empty one. `report` receives the JSON object that the
 *  command prints under --json; free it with azl_text_release. Later releases may add fields to
 *  both. `progress` may be NULL. */
AZL_API azl_status* azl_tool_run(const char* tool, const char* request, azl_progress progress,
                                 void* user_data, char** report);

#ifdef __cplusplus
}
#endif

#endif /* AZOLLA_AZOLLA_H */
