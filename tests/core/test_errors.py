import pickle
import warnings

import pytest

from maxsep_gpu._core.errors import Argument, Columns, InPython, Message, Row, reworded

REMEDY = Message("lower ", Argument("ridge"), InPython(", or scale X"))
MESSAGE = Message(Row(3), " and ", Columns([0, 2]), " fail with ", Argument("prior", "identity"), "; ", REMEDY)
TEXT = "row 3 of X and columns 0, 2 of X fail with prior='identity'; lower ridge, or scale X"


def type_name(reference):
    return f"<{type(reference).__name__}>"


def test_a_message_is_plain_text_in_python():
    assert str(ValueError(MESSAGE)) == TEXT


def test_errors_and_warnings_keep_their_references_even_between_processes():
    with pytest.warns(UserWarning, match="row 3 of X") as caught:
        warnings.warn(MESSAGE, stacklevel=1)
    for carrier in (caught[0].message, pickle.loads(pickle.dumps(ValueError(MESSAGE)))):
        assert reworded(carrier, type_name) == "<Row> and <Columns> fail with <Argument>; lower <Argument><InPython>"


def test_other_text_is_left_alone():
    assert reworded(ValueError("the label 'lower ridge' is odd"), type_name) == "the label 'lower ridge' is odd"
