import base64

from hypothesis import given
from hypothesis import strategies as st

from imagebuild.engine.builders.buildkit_trace import InstructionStarted, Printed, read

# As Docker 20.10 sent them for `RUN echo hello`.
RECORDED = (
    (
        "CrYBCkdzaGEyNTY6NWM4NTAwMDMyZTg1ODRiZDJjNDNjZWI0ZmExY2Q3OWUyNjVhZjY0ZTBhNWVhNjE0NThjNzk5"
        "ZjMyODJjNDY4MhJHc2hhMjU2OjMwZTc4OWI2Nzk0YWNiMDBjMmM0MDg0MDFmNjE2MzliZWRlOTAyN2ZmZmFlNzY2"
        "MDc5YTA0OGJhMDMwZGFmZWEaFFsyLzJdIFJVTiBlY2hvIGhlbGxvKgwIh+q+2QYQk/+cwQM="
    ),
    (
        "GmEKR3NoYTI1Njo1Yzg1MDAwMzJlODU4NGJkMmM0M2NlYjRmYTFjZDc5ZTI2NWFmNjRlMGE1ZWE2MTQ1OGM3OTlm"
        "MzI4MmM0NjgyEgwIiOq+2QYQraTnvgEYASIGaGVsbG8K"
    ),
)


def varint(number):
    more, low = divmod(number, 128)
    return bytes([low | 128]) + varint(more) if more else bytes([low])


def field(number, content):
    return varint(number * 8 + 2) + varint(len(content)) + content


def happened(*messages):
    aux = base64.b64encode(b"".join(messages)).decode()
    return list(read({"id": "moby.buildkit.trace", "aux": aux}))


def test_the_events_of_docker_20_10_are_read():
    events = [{"id": "moby.buildkit.trace", "aux": aux} for aux in RECORDED]
    started, printed = (each for event in events for each in read(event))
    assert started.instruction == "[2/2] RUN echo hello"
    assert printed == Printed(started.vertex, b"hello\n")


def test_an_instruction_counts_only_once_it_has_started():
    vertex = field(1, b"id") + field(3, b"RUN true")
    assert happened(field(1, vertex)) == []
    assert happened(field(1, vertex + field(5, b""))) == [InstructionStarted(b"id", "RUN true")]


@given(st.lists(st.binary(max_size=300) | st.just(b"x" * 20_000), max_size=3))
def test_output_is_given_whole_and_in_order(pieces):
    logs = (field(3, field(1, b"id") + field(4, piece)) for piece in pieces)
    assert happened(*logs) == [Printed(b"id", piece) for piece in pieces]


def test_fields_of_a_later_buildkit_are_passed_over():
    unknown = varint(20 * 8) + varint(2**40) + varint(21 * 8 + 1) + bytes(8)
    unknown += varint(22 * 8 + 5) + bytes(4)
    log = field(3, field(1, b"id") + unknown + field(4, b"text"))
    assert happened(unknown, field(9, b"\xff not a message"), log) == [Printed(b"id", b"text")]


def test_other_events_give_nothing():
    assert list(read({"id": "moby.image.id", "aux": {"ID": "sha256:1"}})) == []
