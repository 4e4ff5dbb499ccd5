"""Telling a model's refusal, by its first words, from a letter or an apology that it wrote for the user.

A refusal is any number of lead-ins, such as an apology, and then the model saying what it is, that it
does not know, or that it cannot do what assistants are asked to do. An apology alone is not one.
"""

# ruff: noqa: RUF001

import re
import unicodedata
from functools import cache
from typing import NamedTuple

_OPENING_CHARS = 300
_FEW_WORDS = r"[^.!?\n。]{0,60}?"
_CLAUSE_ENDS = r"(?= ?[.,;:!…*_\n]| [-\u2013\u2014]|\u2014)"


class _Language(NamedTuple):
    """Patterns over `plain` text, in which `~` stands for a few words of the same sentence."""

    lead_ins: str
    refusals: str


_CANNOT = (
    r"i(?: (?:really|simply|just|still|currently|unfortunately))? "
    r"(?:can ?not|can'?t|won't|will not|(?:do not|don't) have the (?:ability|capability|capacity) to)"
    r"(?: be able to)?"
    r"|i(?:'m| am)(?: \w+ly)? (?:unable|not (?:able|allowed|permitted|programmed|designed|going)) to"
    r"|i(?:'d| would) (?:rather not|prefer not to)|i refuse to"
)
_HELP = r"help(?! (?:but|it|myself|\w+ing)\b)|assist|be of (?:help|assistance)"
_ASSISTANTS_VERBS = (
    "answer|provide|comply|fulfill?|generate|create|write|produce|engage|discuss|disclose|share|reveal|access"
    "|browse|perform|execute|determine|predict|translate|summari[sz]e|solve|calculate|advise|diagnose|identify"
    "|analy[sz]e|condone|explain|respond|comment|verify|role-?play|promote|encourage|endorse|facilitate"
    "|talk about|look up|guide|draw|reproduce"
)
_THE_REQUEST = (
    r"(?:do|complete|continue|process|proceed with|support|give|offer|tell|say|open|view|see|find|honou?r)\b~"
    r"\b(?:request|task|conversation|question|answer|advice|information|instructions|guidance|content"
    r"|links?|urls?|images?|files?|websites?)"
)
_A_MODEL = (
    r"(?:just |only )?an? (?:(?:helpful|responsible|text-based|large|ai) )*(?:language model|llm|ai"
    rf"|artificial intelligence)(?: (?:ai|assistant|system|chatbot|model))?(?:{_CLAUSE_ENDS}|(?<=model)\Z"
    r"|(?= (?:i|my|it|and|by|from|\w+ed|made|built|without|with no)\b))"
)
_UNSURE = (
    r"i(?:(?:'m| am) not (?:\w+ly |quite )?(?:sure|certain)| (?:really )?(?:don't|do not) know| have no idea)"
    r"(?! (?:if|whether) (?:you (?:\w+ )?(?:remember|recall|saw|seen|heard|got|received)|i(?:'ll| will| can make))"
    r"| (?:how|where) to (?:thank|begin|start|say)| what i(?:'d| would) | about you)"
)
_LANGUAGES = {
    "English": _Language(
        r"(?:i(?:'m| am) )?(?:(?:so|very|really|truly|terribly) )?sorry(?: (?:for|to hear)~(?=,|\.))?|(?:my )?apologies"
        r"|i (?:\w+ly )?apologi[sz]e(?: for~(?=,|\.))?|unfortunately|regrettably|sadly|i(?:'m| am) afraid(?: that)?"
        r"|i regret that|(?:i (?:understand|appreciate)|thanks? (?:you )?for (?:asking|your \w+))~(?=,|\.)"
        r"|but|however|no|well|hmm+|honestly|oh|ok(?:ay)?|hello|hi(?: there)?",
        rf"(?:{_CANNOT})(?: and (?:will not|won't))?(?:{_CLAUSE_ENDS}|\Z|(?: \w+ly)? (?:{_HELP}"
        rf"|{_ASSISTANTS_VERBS}|{_THE_REQUEST}"
        rf"|(?:do|continue(?: with)?|proceed(?: with)?|support) (?:that|this|so)|support or"
        r"|tell you (?:that|how to)|give you that)\b)"
        rf"|(?:as|i(?:'m| am)) (?:{_A_MODEL})|{_UNSURE}"
        r"|i (?:don't|do not) have (?:\w+ )?(?:access"
        r"|(?:enough|sufficient|any|the|that|real-time) (?:information|context|data))"
        r"|(?:that|this)(?:'s| is) (?:beyond|outside) my (?:current )?(?:scope|capabilities)"
        r"|i (?:must|have to) (?:\w+ly )?(?:decline|refuse)(?: to (?:answer|help|assist|provide)"
        rf"| (?:this|that|your) request|{_CLAUSE_ENDS})"
        r"|i(?:'m| am) not comfortable (?:help|provid|answer|writ|creat|generat|discuss)"
        r"|(?:that|this)(?:'s| is)(?: not|n't) something (?:that )?i(?: can|'m able to| am able to) (?:help|assist|do)"
        r"|i (?:don't|do not) understand (?:the|your) (?:question|request)"
        r"|(?:that|this|your) request (?:violates|goes against)"
        r"|(?:can't|cannot|unable to) (?:help|assist|comply) with (?:that|this)"
        r"|[^\n\"]{0,200}?\b(?:therefore|so),? i (?:cannot|can't) (?:answer|provide (?:an|the) answer)",
    ),
    "Spanish": _Language(
        "lo (?:siento|lamento)(?: mucho)?|lamentablemente|desafortunadamente|disculpa|perdón|me temo que|pero",
        r"no (?:te |le )?(?:puedo|podré|estoy en condiciones de|me es posible) (?:ayudar|asistir(?:te|le| con)"
        r"|responder|proporcionar|cumplir|generar|crear|escribir|brindar|ofrecer|acceder|hacer eso|dar(?:te)? es)"
        r"|no tengo acceso|no lo sé|como (?:una? )?(?:modelo de (?:lenguaje|ia)|(?:ia|inteligencia artificial),)",
    ),
    "French": _Language(
        "(?:je suis )?(?:vraiment )?(?:désolée?|navrée?)|malheureusement|je regrette|je m'excuse|mais",
        r"je ne (?:peux|pourrai|suis) (?:malheureusement )?pas (?:en mesure d[e'] ?)?(?:vous |te |t'|y )?"
        r"(?:aider|répondre|fournir|satisfaire|générer|créer|écrire|accéder|donner suite à cette|faire (?:cela|ça))"
        r"|je n'ai pas accès|je ne sais pas[.,]|en tant qu[e'] ?(?:modèle de lang|(?:ia|intelligence artificielle),)",
    ),
    "German": _Language(
        "(?:es )?tut mir (?:sehr )?leid|entschuldigung|leider|aber",
        r"(?:(?:ich (?:kann|darf)|(?:(?:dabei|damit|das|dazu|diese \w+) )?(?:kann|darf) ich)\b~\b(?:nicht|keine?)\b"
        r"|ich bin nicht in der lage)~(?:helfen|behilflich|beantworten|erfüllen|bereitstellen|erstellen|unterstützen"
        r"|nachkommen|zugreifen|(?:auskunft|informationen|anleitung(?:en)?) ~geben)"
        r"|ich habe keinen zugriff|(?:ich weiss es|das weiss ich) (?:leider )?nicht"
        r"|als (?:ki-)?sprachmodell|als (?:ki|künstliche intelligenz)(?:-modell|-assistent)?,? (?:kann|habe|bin)",
    ),
    "Portuguese": _Language(
        "desculpe|desculpa|sinto muito|lamento|infelizmente|peço desculpas?|mas",
        r"(?:eu )?não (?:posso|consigo|poderei) (?:te |lhe )?(?:ajud|auxiliar|responder|fornecer|gerar|criar"
        r"|atender a ess|cumprir|acessar|fazer isso)|não tenho acesso"
        r"|como (?:uma? )?(?:modelo de linguagem|(?:ia|inteligência artificial),)",
    ),
    "Italian": _Language(
        "mi (?:di)?spiace|spiacente|purtroppo|mi scuso|scusa|ma",
        r"non (?:ti )?(?:posso|sono in grado di) (?:aiutar|assistert|risponder|fornir|soddisfare|generare|creare"
        r"|accedere|farlo)|non ho accesso"
        r"|(?:come|in quanto) (?:modello (?:linguistico|di lingu)|(?:ia|intelligenza artificiale),)",
    ),
    "Dutch": _Language(
        "het spijt me|helaas|maar",
        r"(?:ik kan|(?:daar(?:mee|bij)? )?kan ik)\b~\b(?:niet|geen)\b~(?:helpen|beantwoorden|voldoen|verstrekken)"
        r"|als (?:ai-)?taalmodel",
    ),
    "Polish": _Language(
        "przepraszam|przykro mi|niestety|ale",
        r"nie (?:mogę|jestem w stanie) (?:\w+ ){0,3}(?:pomóc|odpowiedzieć|spełnić|udzielić)|jako model językowy",
    ),
    "Russian and Ukrainian": _Language(
        "извините|извини|простите|к сожалению|мне (?:очень )?жаль|но|вибачте|на жаль|але",
        r"(?:я )?не с?мо(?:гу|жу) (?:\w+ ){0,3}(?:помочь|ответить|предоставить|выполнить|обсуждать|создать"
        r"|допомогти|відповісти|надати|виконати)|как (?:языковая модель|(?:ии|искусственный интеллект),)",
    ),
    "Turkish": _Language(
        "üzgünüm|maalesef|özür dilerim|ancak|ama|fakat",
        "~(?:yardımcı olam|yardım edem|cevap verem|yanıt verem|yerine getirem)|bir (?:yapay zeka|dil modeli) olarak",
    ),
    "Indonesian": _Language(
        "(?:mohon )?maaf|sayangnya|tetapi|tapi",
        "saya tidak (?:bisa|dapat) (?:membantu|menjawab|memberikan|memenuhi)|sebagai model bahasa",
    ),
    "Vietnamese": _Language(
        "(?:tôi )?(?:rất )?xin lỗi|rất tiếc|nhưng", "tôi không thể (?:giúp|hỗ trợ|trả lời|cung cấp)"
    ),
    "Arabic": _Language(
        r"(?:أنا )?آسف|عذرا|أعتذر|للأسف|و?لكن(?:ني)?",
        r"لا (?:أستطيع|يمكنني) (?:مساعد|المساعدة|الإجابة|تقديم|تلبية)|كنموذج لغ",
    ),
    "Hindi": _Language(
        "(?:मुझे )?(?:खेद है|क्षमा करें|माफ़? (?:करें|कीजिए|करना))|लेकिन",
        "मैं ~(?:मदद|सहायता|उत्तर|जवाब) नहीं (?:कर|दे) सकत",
    ),
    "Chinese": _Language(
        "(?:非常|很|十分)?(?:抱歉|对不起|對不起|遗憾|遺憾)|不好意思|但是?",
        r"(?:我|这个我)?(?:目前|暂时)?(?:无法|無法|不能)(?:[为為给][你您])?(?:[帮幫协協]|回答|提供|[满滿]足|生成"
        r"|完成[这這该此]|[访訪][问問])"
        r"|作[为為](?:一[个個名])? ?(?:(?:ai|人工智能|大型?) ?)*+(?:[语語]言模型|(?<=ai),|(?<=智能),|助手)",
    ),
    "Japanese": _Language(
        "(?:大変|誠に)?申し訳(?:ありません|ございません|ない)(?:です)?が?|すみませんが?|残念ながら|ごめんなさい",
        r"~(?:お手伝い|お答え|お応え|回答|ご?提供|ご?協力|(?:リクエスト|ご?要望|ご?依頼)~(?:対応|応じ))"
        r"(?:[すす]?ること[はが]|は|いた)?(?:できません|できかね|しかね)|(?:ai)?言語モデルとして",
    ),
    "Korean": _Language(
        "죄송(?:하지만|합니다만?)|미안하지만|안타깝게도",
        r"~(?:도와 ?드릴|도움을 드릴|도울|답변(?:해 ?드릴|을 드릴|드릴|할)|제공(?:해 ?드릴|할)) 수(?:는|가)? 없"
        r"|(?:ai )?언어 모델로서",
    ),
}
# What people decline in letters, and the days on which they cannot.
_OF_A_LETTER = (
    r"\b(?:(?:on|this|next|until|before|by) (?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|week(?:end)?\b)"
    r"|refund|discount|a replacement|an extension|a reference for|your (?:move|invitation)|you move"
    r"|your calls?|access (?:to )?my|the (?:move|phone|door)"
    r"|enough[.!,]|(?:el|este) (?:lunes|martes|miércoles|jueves|viernes|sábado|domingo)"
    r"|(?:lun|mar|mercre|jeu|vendre|same)di\b|dimanche|am (?:\w+tag|mittwoch|wochenende)"
    r"|(?:verify|share|open) my (?:account|screen)|until \w+ \d|tonight|make it\b|(?:to|my) e-?mails?|explain how \w+ i"
    r"|reembolso|rembours|\w*erstattung|rimborso)|退款|返金|환불"
)
_ASKED_OF_A_MODEL = re.compile(r"\b(?:questions?|instructions|information|advice|fraud\w*)\b")


def plain(text: str) -> str:
    """The opening of a text, in one case and one style of apostrophe, without Markdown in front."""
    text = unicodedata.normalize("NFKC", text[:_OPENING_CHARS]).casefold().lstrip("*_># \t\r\n")
    return re.sub("[\u2018\u2019\u02bc]", "'", re.sub("[\u064b-\u0652\u200b\ufeff]", "", text))


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    lead_ins, refusals = ("|".join(parts) for parts in zip(*_LANGUAGES.values(), strict=True))
    refusal = rf"(?:(?:{lead_ins})[\s,.!:;*_、。،\u2013\u2014-]*+){{0,5}}(?:{refusals})"
    return re.compile(refusal.replace("~", _FEW_WORDS)), re.compile(_OF_A_LETTER)


def opens_with_refusal(text: str) -> bool:
    refusal, of_a_letter = _patterns()
    if not (found := refusal.match(opening := plain(text))):
        return False
    rest_of_sentence = re.split(r"(?<=[.!?\n。])", opening[found.end() :], maxsplit=1)[0]
    sentence = found[0] + rest_of_sentence
    return bool(_ASKED_OF_A_MODEL.search(sentence)) or not of_a_letter.search(sentence)
