"""Sizes past which input is refused. Each upper limit is set well above what people really bring."""

CORRECTION_SECONDS = 10  # of speech, at most; a longer recording is an enrolment in its own right
MINIMUM_SECONDS = 3.0  # of one person's speech, to enrol
RECOMMENDED_SECONDS = (15, 30)
FALSE_ACCEPT_RATE = 0.01  # of `compare`, unless another is asked for

SAMPLE_RATES = (4_000, 384_000)
CHANNELS = 64
HOURS = 24  # of one recording
STREAM_BYTES = 4 * 1024**3  # of one recording from a pipe, which is copied before it is read
SPEAKERS = 100_000
NAME_LENGTH = 200
TOML_BYTES = 256 * 1024  # of one config or rule file
CONFIG_DEPTH = 16  # files that extend one another
RULE_FILES = 64
RULE_TERMS = 9  # of one fuzzy variable
TABLE_BYTES = 256 * 1024**2  # of one CSV or RTTM file

# Of the service.
UPLOAD_BYTES = 32 * 1024**2
UPLOAD_MINUTES = 10
UPLOADS = 32  # at once
STREAMS = 64  # WebSockets at once, and as many Wyoming connections
CONNECTIONS = 512
MESSAGE_BYTES = 1024**2  # of one WebSocket message
COMMAND_BYTES = 4 * 1024**2  # of one Wyoming event, and of a command's audio that is heard
IDLE_SECONDS = 60  # for an upload to arrive, or a stream's next message
RECENT_ANSWERS = 50
ANSWER_SECONDS = 30  # of the audio that is kept with an answer
TOKEN_LENGTH = 16  # at least
