"""Small files of each format, with simulated gaze that rests on two points."""

import h5py
import numpy as np

from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.stimuli.geometry import Geometry

GEOMETRY = Geometry((1024, 768), (380.0, 300.0), 670.0)
OPTIONS = ImportOptions(geometry=GEOMETRY)
COUNT = 100
TIME_MS = 1000 + 4.0 * np.arange(COUNT)
X_PX = np.where(np.arange(COUNT) < 50, 256.0, 768.0) + np.arange(COUNT) % 2 / 2
Y_PX = np.full(COUNT, 192.0)
LOST = np.isin(np.arange(COUNT), (10, 11))
ROWS = list(zip(TIME_MS.astype(int).tolist(), X_PX.tolist(), Y_PX.tolist(), LOST.tolist(), strict=True))


def saved(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def asc_block(start, rows, eyes="LEFT", rate=250, events="GAZE", more=""):
    """`rows` are whole lines."""
    return "\n".join(
        [
            f"START\t{start} \t{eyes}\tSAMPLES\tEVENTS",
            "PRESCALER\t1",
            f"EVENTS\t{events}\t{eyes}\tRATE\t{rate:7.2f}\tTRACKING\tCR\tFILTER\t2",
            f"SAMPLES\tGAZE\t{eyes}\tRATE\t{rate:7.2f}\tTRACKING\tCR\tFILTER\t2{more}",
            *rows,
            f"END\t{start + 400} \tSAMPLES\tEVENTS\tRES\t  35.24\t  35.17\n",
        ]
    )


def asc_rows(tail="\t...", shift_ms=0):
    return [
        f"{t + shift_ms}\t" + ("   .\t   .\t    0.0" if lost else f"{x:7.1f}\t{y:7.1f}\t 1000.0") + tail
        for t, x, y, lost in ROWS
    ]


def asc(before="MSG\t900 DISPLAY_COORDS 0 0 1023 767\n", rows=None, **block):
    return "** CONVERTED FROM a.edf\n**\n\n" + before + asc_block(1000, rows or asc_rows(), **block)


def smi():
    head = (
        "## [iView]\n## Sample Rate:\t250\n## Calibration Area:\t1024\t768\n## Stimulus Dimension [mm]:\t380\t300\n"
        "## Head Distance [mm]:\t670\n## \n"
        "Time\tType\tTrial\tL Raw X [px]\tL Dia X [px]\tL POR X [px]\tL POR Y [px]\tTiming\n"
        "1000000\tMSG\t1\t# Message: hello\n"
    )
    rows = (f"{t}000\tSMP\t1\t9.10\t20.00\t{x * (not lost):.2f}\t{y * (not lost):.2f}\t0\n" for t, x, y, lost in ROWS)
    return head + "".join(rows)


def begaze_raw():
    head = (
        "RecordingTime [ms]\tTrial\tStimulus\tParticipant\tCategory Group\tCategory Left\t"
        "Point of Regard Left X [px]\tPoint of Regard Left Y [px]\tContent\n"
        "999.0\tTrial001\t1.png\tP7\tInformation\tSeparator\t-\t-\thello\n"
    )
    start = "\tTrial001\t1.png\tP7\tEye\t"
    rows = (
        f"{t}.0{start}" + ("Blink\t0.0\t0.0" if lost else f"Fixation\t{x}\t{y}") + "\t-\n" for t, x, y, lost in ROWS
    )
    return head + "".join(rows)


def pro_lab(recording="Rec1"):
    """An older version's: no units in the names, time in µs, and the same point in other coordinates."""
    head = (
        "Recording timestamp\tSensor\tRecording name\tRecording resolution height\tRecording resolution width\tEvent\t"
        "Event value\tGaze point left X (MCSnorm)\tGaze point left X\tGaze point left Y\tValidity left\n"
        f"1000000\t\t{recording}\t768\t1024\thello\t\t\t\t\t\n1001000\tMouse\t{recording}\t768\t1024\t\t\t\t\t\t\n"
    )
    start = f"\tEye Tracker\t{recording}\t768\t1024\t\t\t"
    rows = (f"{t}000{start}" + ("\t\t\tInvalid\n" if lost else f"0.5\t{x}\t{y}\tValid\n") for t, x, y, lost in ROWS)
    return head + "".join(rows)


def studio():
    head = (
        "RecordingResolution\tMediaName\tMediaPosX (ADCSpx)\tMediaPosY (ADCSpx)\tMediaWidth\tMediaHeight\t"
        "RecordingTimestamp\tStudioEvent\tStudioEventData\tGazePointLeftX (ADCSmm)\tGazePointLeftX (ADCSpx)\t"
        "GazePointLeftY (ADCSpx)\tValidityLeft\n1024 x 768\t\t\t\t\t\t1000\tImageStart\t1.png\t\t\t\t\n"
    )
    start = "1024 x 768\t1.png\t112\t84\t800\t600\t"
    rows = (f"{start}{t}\t\t\t" + ("\t\t\t4\n" if lost else f"9.5\t{x}\t{y}\t0\n") for t, x, y, lost in ROWS)
    return head + "".join(rows)


def gazepoint(media="1.png"):
    rows = (f"{media},{t / 1000:.5f},{x / 1024:.12f},{y / 768:.5f},{int(not lost)},hello,\n" for t, x, y, lost in ROWS)
    return "MEDIA_NAME,TIME(2027/01/02 09:00:00.000),BPOGX,BPOGY,BPOGV,USER,\n" + "".join(rows)


def plain():
    return "time_ms,x_px,y_px\n" + "".join(f"{t},,\n" if lost else f"{t},{x},{y}\n" for t, x, y, lost in ROWS)


TEXT_FORMATS = {make.__name__: make for make in (asc, smi, begaze_raw, pro_lab, studio, gazepoint, plain)}


def iohub(path, scale=1.0, said=("hello",), sessions=("a",)):
    """A right eye, in PsychoPy's `pix` divided by `scale`."""
    event = [("session_id", "u4"), ("filter_id", "i2"), ("time", "f8")]
    gaze = [("eye", "u1"), ("gaze_x", "f4"), ("gaze_y", "f4"), ("pupil_measure1", "f4"), ("status", "u1")]
    numbers = range(1, len(sessions) + 1)
    samples = [
        (n, 0, t / 1000 + n - 1, 22, (x - 512) / scale, (384 - y) / scale, 3, 2 * lost)
        for n in numbers
        for t, x, y, lost in ROWS
    ]
    with h5py.File(path, "w") as file:
        root = file.create_group("data_collection")
        root["session_meta_data"] = np.array(list(enumerate(sessions, 1)), [("session_id", "u4"), ("code", "S24")])
        root["events/eyetracker/MonocularEyeSampleEvent"] = np.array(samples, event + gaze)
        root["events/experiment/MessageEvent"] = np.array(
            [(1, 0, 1.5, -0.5, text) for text in said], [*event, ("msg_offset", "f4"), ("text", "S128")]
        )
        root["events/eyetracker/FixationEndEvent"] = np.array(
            [(1, 0, 1.25, 22, 0.25, -256 / scale, 192 / scale)],
            [*event, ("eye", "u1"), ("duration", "f4"), ("average_gaze_x", "f4"), ("average_gaze_y", "f4")],
        )
    return path


def assert_gaze(samples, count=COUNT):
    np.testing.assert_allclose(samples["time_ms"], TIME_MS[:count], rtol=0, atol=1e-6)
    np.testing.assert_allclose(samples["x_px"], np.where(LOST, np.nan, X_PX)[:count], atol=1e-3)
    np.testing.assert_allclose(samples["y_px"], np.where(LOST, np.nan, Y_PX)[:count], atol=1e-3)
