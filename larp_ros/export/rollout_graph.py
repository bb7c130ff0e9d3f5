"""Combines the exported step and value graphs into one ONNX graph that rolls out any horizon."""

from collections.abc import Sequence

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, compose, helper

from larp_ros.export.batch_last import transpose_batch_axis


def build_rollout_graph(step: ModelProto, value: ModelProto | None = None) -> ModelProto:
    """Wrap `step` in a Scan over the horizon.

    Args:
        step: Maps a state, an action and a context to the next state and the cost.
        value: Maps a state and a context to the terminal value. Without it, the rollout computes
            no costs, and its only output is `states`.
    """
    step_outputs = ["trajectory"] if value is None else ["trajectory", "costs"]
    body = compose.add_prefix_graph(transpose_batch_axis(step.graph, len(step_outputs)), "step/")
    state, action, context = _get_names(body.input)
    next_state, *cost_names = _get_names(body.output)
    invariant_nodes, loop_nodes = _split_loop_invariant(body, context)
    # Scan's body maps (loop state, scan input) to (loop state, scan outputs), and reads every
    # other tensor from the outer scope.
    scan_body = helper.make_graph(
        [*loop_nodes, helper.make_node("Identity", [next_state], ["scan_state"])],
        "step",
        [_declare_floats(state, None, "batch"), _declare_floats(action, None, "batch")],
        [
            _declare_floats(next_state, None, "batch"),
            _declare_floats("scan_state", None, "batch"),
            *(_declare_floats(name, "batch") for name in cost_names),
        ],
        _find_initializers(body, loop_nodes, outer_nodes=invariant_nodes),
    )
    nodes = [
        helper.make_node("Transpose", ["state"], ["initial_state"]),
        helper.make_node("Transpose", ["actions"], ["scan_actions"], perm=[0, 2, 1]),
        helper.make_node("Transpose", ["context"], [context]),
        *invariant_nodes,
        helper.make_node(
            "Scan",
            ["initial_state", "scan_actions"],
            ["final_state", *step_outputs],
            body=scan_body,
            num_scan_inputs=1,
        ),
        helper.make_node("Transpose", ["trajectory"], ["states"], perm=[0, 2, 1]),
    ]
    inputs = [
        _declare_floats("state", "batch", None),
        _declare_floats("actions", "horizon", "batch", None),
        _declare_floats("context", "batch", None),
    ]
    outputs = [_declare_floats("states", "horizon", "batch", None)]
    initializers = _find_initializers(body, invariant_nodes)
    if value is not None:
        terminal = compose.add_prefix_graph(transpose_batch_axis(value.graph, 1), "terminal/")
        terminal_state, terminal_context = _get_names(terminal.input)
        nodes += [
            helper.make_node("Identity", ["final_state"], [terminal_state]),
            helper.make_node("Identity", [context], [terminal_context]),
            *terminal.node,
            helper.make_node("Identity", _get_names(terminal.output), ["value"]),
        ]
        outputs += [_declare_floats("costs", "horizon", "batch"), _declare_floats("value", "batch")]
        initializers += terminal.initializer
    graph = helper.make_graph(nodes, "rollout", inputs, outputs, initializers)
    return helper.make_model(graph, opset_imports=step.opset_import, ir_version=step.ir_version)


def _split_loop_invariant(
    body: GraphProto, context: str
) -> tuple[list[NodeProto], list[NodeProto]]:
    """Return the nodes that depend only on tensor `context` and constants, and the other nodes."""
    invariant_names = {"", context, *(tensor.name for tensor in body.initializer)}
    invariant_nodes = []
    loop_nodes = []
    for node in body.node:
        if invariant_names.issuperset(node.input):
            invariant_names.update(node.output)
            invariant_nodes.append(node)
        else:
            loop_nodes.append(node)
    return invariant_nodes, loop_nodes


def _find_initializers(
    graph: GraphProto, nodes: Sequence[NodeProto], outer_nodes: Sequence[NodeProto] = ()
) -> list[TensorProto]:
    """Return the initializers that `nodes` read, except those in the scope of `outer_nodes`."""
    names = {name for node in nodes for name in node.input}
    names -= {name for node in outer_nodes for name in node.input}
    return [tensor for tensor in graph.initializer if tensor.name in names]


def _get_names(values: Sequence[ValueInfoProto]) -> list[str]:
    return [value.name for value in values]


def _declare_floats(name: str, *shape: str | None) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
