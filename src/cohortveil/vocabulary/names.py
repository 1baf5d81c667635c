"""Common given names and surnames, of several languages. A column of people's names holds many of them."""

COMMON_NAMES = frozenset(
    """
    james john robert michael william david richard joseph thomas charles daniel matthew anthony mark paul steven
    andrew kenneth george kevin brian edward peter jack oliver harry noah liam henry frank bob tom mary patricia
    jennifer linda elizabeth barbara susan jessica sarah karen nancy lisa betty margaret sandra ashley emily donna
    michelle carol amanda helen laura anna anne ann emma olivia sophia alice jane julia maria ana carmen sofia jose
    juan luis carlos miguel pedro antonio giuseppe marco jean pierre marie hans klaus ursula jan lars olga ivan elena
    mohammed muhammad ahmed ali fatima aisha omar wei priya raj yuki smith johnson williams jones miller davis wilson
    anderson taylor moore jackson martin lee thompson harris clark lewis robinson walker allen wright scott evans
    davies roberts murphy kelly brown garcia rodriguez martinez hernandez lopez gonzalez perez sanchez silva santos
    rossi russo müller schmidt schneider fischer weber meyer dubois bernard jansen hansen nielsen nowak kowalski
    ivanov nguyen tran kim chen wang li zhang liu sato suzuki patel singh kumar khan cohen okafor
    """.split()  # noqa: SIM905
)
