"""Each use of Pulumi's private parts still has its effect, and is still needed. No other file has one."""

import ast
import asyncio
import subprocess
import sys
from contextlib import nullcontext
from unittest import mock

import pulumi
import pytest
from pulumi.runtime import mocks

from gpuyard import pulumi_internals
from tests.support.lab import REPOSITORY
from tests.support.mocked import Resources


class Thing(pulumi.CustomResource):
    def __init__(self, number):
        super().__init__("test:index:Thing", f"thing-{number}", {"number": number})


SDK_DEBUG = pulumi.log.debug


def declare(count=1):
    for number in range(count):
        Thing(number)


def printed(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60).split()


def test_the_plugin_imports_the_protocol_without_the_sdk():
    loaded = printed("""
import sys
from gpuyard import pulumi_internals
pulumi_internals.import_only_the_protocol()
import gpuyard.provider.servicer
print(*(name for name in sys.modules if name.startswith("pulumi.")))
""")
    assert "pulumi.runtime.proto.provider_pb2_grpc" in loaded
    assert [name for name in loaded if not name.startswith("pulumi.runtime.proto")] == ["pulumi.runtime"]


def test_no_debug_line_reaches_the_engine(monkeypatch):
    def lines_sent():
        with mock.patch.object(mocks.MockEngine, "Log") as log:
            Resources().run(declare)
        return log.call_count

    # Another test's program may have replaced it already.
    monkeypatch.setattr(pulumi.log, "debug", SDK_DEBUG)
    assert lines_sent() > 0
    pulumi_internals.drop_debug_lines()
    assert lines_sent() == 0


def test_a_resource_is_registered_without_its_source_position():
    def has_position(around):
        def program():
            with around:
                declare()

        register = mocks.MockMonitor.RegisterResource
        with mock.patch.object(mocks.MockMonitor, "RegisterResource", autospec=True, side_effect=register) as spy:
            Resources().run(program)
        (request,) = (call.args[1] for call in spy.call_args_list if call.args[1].name == "thing-0")
        return bool(request.stackTrace.frames or request.sourcePosition.uri)

    assert not has_position(pulumi_internals.no_source_positions())
    assert has_position(nullcontext())


def test_the_end_of_a_program_does_not_scan_the_pending_outputs():
    def most_outputs_scanned(at_the_end):
        def program():
            declare(50)
            at_the_end()

        with mock.patch("asyncio.wait", side_effect=asyncio.wait) as wait:
            Resources().run(program)
        return max((len(call.args[0]) for call in wait.call_args_list), default=0)

    assert most_outputs_scanned(pulumi_internals.wait_in_linear_time) < 50 <= most_outputs_scanned(lambda: None)


def test_the_probe_notices_that_the_engine_is_gone():
    assert printed("""
from concurrent.futures import ThreadPoolExecutor
import grpc, pulumi
from pulumi.runtime import proto
from gpuyard import pulumi_internals
server = grpc.server(ThreadPoolExecutor(1))
proto.add_EngineServicer_to_server(proto.EngineServicer(), server)
address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
server.start()
pulumi.runtime.configure(pulumi.runtime.Settings(project="gpuyard", stack="dev", engine=address))
is_alive = pulumi_internals.engine_probe()
print(is_alive())
server.stop(0).wait()
print(is_alive())
""") == ["True", "False"]


def test_there_is_no_probe_under_the_mocks():
    probes = []
    Resources().run(lambda: probes.append(pulumi_internals.engine_probe()))
    assert probes == [None]


@pytest.mark.parametrize(("patch", "seen"), [("pulumi_internals.keep_stack_config()", "ann"), ("", "None")])
def test_a_policy_pack_can_read_the_stacks_config(patch, seen):
    assert printed(f"""
import pulumi, pulumi_policy as sdk
from pulumi.runtime import proto
from gpuyard import pulumi_internals
{patch}
policy = sdk.StackValidationPolicy("a", "b", lambda *_: None)
servicer = sdk.policy._PolicyAnalyzerServicer("pack", "1", [policy], sdk.EnforcementLevel.ADVISORY)
servicer.ConfigureStack(proto.AnalyzerStackConfigureRequest(config={{"gpuyard:owner": "ann"}}), None)
print(pulumi.runtime.get_config("gpuyard:owner"))
""") == [seen]


def is_private(dotted):
    return any(part.startswith("_") and not part.endswith("__") for part in dotted.split("."))


def pulumi_imports(nodes):
    """The full path of each thing that is imported from Pulumi, with the name that it gets."""
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            path = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
            if path.startswith("pulumi"):
                yield path, alias.asname or alias.name.partition(".")[0]


def uses_a_private_part(source):
    """Whether it imports or reads an underscore name of a Pulumi module, or patches one."""
    nodes = list(ast.walk(ast.parse(source)))
    imports = dict(pulumi_imports(nodes))

    def is_pulumis(node):
        if isinstance(node, ast.Attribute):
            return is_pulumis(node.value)
        return isinstance(node, ast.Name) and node.id in imports.values()

    def is_a_use(node):
        match node:
            case ast.Attribute(attr=name, ctx=context) if is_pulumis(node):
                return is_private(name) or name == "__dict__" or not isinstance(context, ast.Load)
            case ast.Call(func=ast.Name(id="vars" | "setattr" | "delattr"), args=[first, *_]):
                return is_pulumis(first)
            case ast.Call(func=ast.Name(id="getattr"), args=[first, ast.Constant(value=name), *_]):
                return is_pulumis(first) and is_private(name)
            case ast.Subscript(value=ast.Attribute(value=ast.Name(id="sys"), attr="modules"), ctx=ast.Store()):
                return True
        return False

    return any(map(is_private, imports)) or any(map(is_a_use, nodes))


@pytest.mark.parametrize(
    "source",
    [
        "import pulumi_policy.policy\npulumi_policy.policy._Servicer",
        "from pulumi.runtime.settings import _get_rpc_manager",
        "from pulumi import log as lines\nlines.debug = print",
        "from pulumi.runtime import resource\nvars(resource)['a'] = 1",
        "import pulumi\ngetattr(pulumi.Output, '_future')",
        "import sys\nsys.modules['pulumi'] = None",
    ],
)
def test_the_search_finds_each_way_in(source):
    assert uses_a_private_part(source)


def test_no_other_file_uses_a_private_part():
    package = REPOSITORY / "components/gpuyard"
    using = [
        path for path in package.rglob("*.py") if "pulumi" in (text := path.read_text()) and uses_a_private_part(text)
    ]
    assert using == [package / "pulumi_internals.py"]
