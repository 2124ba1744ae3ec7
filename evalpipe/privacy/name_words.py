"""The words that make names hard to tell from prose. All are folded: lower case, without accents."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TITLES = _words("mr mrs ms miss mx dr prof sir herr frau mme mlle sr sra jr ii iii phd md bey hanim")
PARTICLES = _words(
    "van von de der den del della di da das do dos du la le los las ten ter te zu bin bint ibn al el y e and of the"
)
MONTHS = _words("january march april may june july august jan mar mai mayo abril avril julio nisan eylul ekim")
ORDINARY_IN_ENGLISH = (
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
        customer user support team admin guest test unknown none null service sales assistant system"""
    )
)
ORDINARY = ORDINARY_IN_ENGLISH | _words(
    """klein gross lang kurz weiss schwarz braun jung neu koch ernst sommer berg mann bauer vogel
    petit grand blanc pierre claire roux bon
    luz paz sol cruz flores rosa blanco blanca campos costa dias rey santos leon clara franco mia
    bianco rossi conti romano felice serena sara vera jong groot wit vos smit bos
    deniz umut baris gul ay kaya demir yildiz aydin ak kara sevgi mutlu ozgur sen
    вера надежда любовь роман лев"""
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

# Given names that are no evidence of a person by themselves, beyond those in ORDINARY.
ALSO_WORDS = _words(
    """angel aura autumn baron basil bee berry blossom brain brandy buck bud buddy bunny candy carol carry charity
    cherry cherish christian clay cliff coral curt dale deacon dean delta desire destiny diamond dick dolly dot
    dusty earl easter ebony echo eden else emerald eve fairy fawn fern flora forest foster gale gay gene genesis
    genie german ginger glory golden guru hardy harmony hazel heath heather herb honey hung ivory jade jasmine jay
    jewel junior karma kit kitty lacy lady lance laurel lean liberty lore love lucky maple marine marina marry
    marvel mercy melody merry mimi misty nanny nick noble norm nova novella numbers ok olive omega opal pansy
    patience pepper piper porter precious princess prudence queen reign rocky rod roman rosemary rosy royal rusty
    sage sandy scarlet season shin sol sparkle spring sterling stormy sunday sunshine tad teddy temple tequila tiny
    trinity tuesday valentine van velvet violet viola wade willow ace alert alpha babe beta bishop canyon captain
    cord council dev doc doll duke edit fleet forum french governor grove haven heaven hence hunt infant ion jet
    journey justice lies made meta metro mile muslim oral peer pink ridge rush safari said server skip sole tab toy
    trace urban valid victory villa visa wage yoga september november my so an in ok as is if on or no do english"""
)
PLACES_AND_PRODUCTS = _words(
    """ada adelaide africa alberta alexa alexandria america apollo arduino ariel asia athena atlanta atlas augusta
    aurora austin bentley berlin bert brittany camelia carolina cassandra chanel charlotte chelsea chester cheyenne
    china cisco claude cleveland cortana dakota dallas denver devon dior django elmo eugene fedora florence ford
    geneva hamilton harley hermes holland houston hugo india irving jenkins jordan julia kafka kelvin kia lincoln
    lotus madison marlin memphis mercedes merlin milan monte nelson newton nike odessa orlando oscar paris pascal
    phoenix porsche regina rio sahara salem santa santiago savannah selenium shell sierra siri sofia stanford sydney
    tesla tiffany toledo valencia venice venus verona victoria vienna boston bristol columbia dell hilton london mac
    mars melbourne rome york watson zara zelda san sao saint st fort port mount lake los las"""
)
# A name before or after one of these is a place's or a firm's: Victoria Station, Hotel Anna.
NOT_A_PERSON = _words(
    """street st road rd avenue ave boulevard square bridge station airport island islands bay beach county city river
    valley university college school institute hospital museum library hotel center centre stadium theatre theater
    foundation prize award awards inc ltd llc corp gmbh company group bank airlines airways motors studios
    san santa sao saint fort port mount lake los las hurricane"""
)
