"""The words that make names hard to tell from prose. All are folded: lower case, without accents."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TITLES = _words("mr mrs ms miss mx dr prof sir herr frau mme mlle sr sra jr ii iii phd md bey hanim")
PARTICLES = _words(
    "van von de der den del della di da das do dos du la le los las ten ter te zu bin bint ibn al el y e and of the"
)
MONTHS = _words("january march april may june july august jan mar mai mayo abril avril julio nisan eylul ekim")
ORDINARY = (
    MONTHS
    | PARTICLES
    | _words(
        """will bill mark grace hope faith joy rose lily daisy ivy iris holly amber ruby pearl crystal dawn summer
        autumn winter spring sky rain river sunny sun star art pat sue rob bob ray jack frank earnest rich grant chase
        chance max guy drew miles penny cash price page lane hall hill wood woods stone field fields brook brooks banks
        bank park parks king prince young long short little small best good love day days week white black brown green
        gray grey gold silver cook baker carter mason porter hunter walker fisher miller smith turner ward bell bird fox
        wolf lamb bush rice case call west north south east church house street burns marks moon song man men can
        don ben son jean major minor early strong sharp swift wise free new power read reed cross warm still friend
        customer user support team admin guest test unknown none null service sales assistant system
        klein gross lang kurz weiss schwarz braun jung neu koch ernst sommer berg mann bauer vogel
        petit grand blanc pierre claire roux bon
        luz paz sol cruz flores rosa blanco blanca campos costa dias rey santos leon clara franco mia
        bianco rossi conti romano felice serena sara vera jong groot wit vos smit bos
        deniz umut baris gul ay kaya demir yildiz aydin ak kara sevgi mutlu ozgur sen
        вера надежда любовь роман лев"""
    )
)
ADDRESSING = _words("hi hello hey dear thanks tell ask remind hallo liebe lieber hola ciao merhaba bonjour") | TITLES
AFTER_A_VERB = _words("i you he she it we they the this that these those a an my your our his her their all there be")
AFTER_AN_ADJECTIVE = _words("regards wishes morning afternoon evening night luck news")
BEFORE_A_MONTH = _words("in of until till since by from on early late mid next last this during before after im en de")

# Case endings and possessives that are written without an apostrophe.
LATIN_ENDINGS = _words(
    "s ye ya yi yu nin nun den dan yle yla lle lla lta ssa sta nak nek val vel owi ovi em in un ten tan ler lar"
)
CYRILLIC_ENDINGS = _words("а я у ю е ы и ом ем ои еи ым ую")
CYRILLIC_NOMINATIVES = ("", "а", "я", "и", "ь")
GREEK_ENDINGS = {"ο": "οσ", "ου": "οσ", "α": "ασ", "η": "ησ", "ασ": "α", "ησ": "η"}
# Arabic and Hebrew join "and", "to" and "with" to the next word.
JOINED_PREPOSITIONS = "ولبולשב"
HONORIFICS = ("先生", "女士", "小姐", "老师", "さん", "さま", "様", "君", "씨", "님")
