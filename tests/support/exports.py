"""Made-up quiz exports, laid out as Moodle, Canvas and QTI platforms write them."""

import io
import zipfile

from anchorline.bank.document import Bank
from anchorline.files.lms import read_export
from anchorline.files.options import ReadOptions

MOODLE = """\
Surname,First name,Email address,State,Started on,Completed,Grade/5.00,Q. 1 /1.00,Q. 2 /4.00
One,A,A@example.org,Finished,1 March 2021  1:05 PM,1 March 2021  2:00 PM,1.33,0.00,1.33
Two,B,b@example.org,Finished,1 March 2021  9:00 AM,1 March 2021  9:30 AM,4.00,-,4.00
One,A,A@example.org,Finished,12 February 2021  9:00 AM,12 February 2021  9:10 AM,1.00,1.00,0.00
One,A,A@example.org,Finished,1 March 2021  11:00 AM,1 March 2021  11:30 AM,3.67,1.00,2.67
Three,C,c@example.org,In progress,2 March 2021  9:00 AM,-,-,1.00,-
Four,D,d@example.org,Finished,2 March 2021  9:00 AM,2 March 2021  9:05 AM,Not yet graded,1.00,\
Requires grading
Overall average,,,,,,2.50,0.60,2.00
"""

CANVAS = """\
name,id,sis_id,section,section_id,section_sis_id,submitted,attempt,\
"11: Which,
of these?",1.0,12: Read this,,13: Match,3.0,n correct,n incorrect,score
A One,7,s7,Main,1,,2021-03-02 10:00:00 UTC,2,no,0.0,,0,"x,y",2.0,2,1,2.0
B Two,8,s8,Main,1,,2021-03-01 11:00:00 UTC,1,,0.0,,0,,,1,1,0.0
A One,7,s7,Main,1,,2021-03-01 10:00:00 UTC,1,yes,1.0,,0,"x,z",1.0,3,0,2.0
"""


def quiz_bank(**max_scores):
    items = [
        {"id": name, "scale": "quiz", "model": "pcm", "max_score": top}
        for name, top in max_scores.items()
    ]
    return Bank(id="quiz", scales=[{"id": "quiz", "D": 1}], items=items, blanks="wrong")


def exported(data, bank, **options):
    """Each person's cells, in the order of the bank's items."""
    data = data.encode() if isinstance(data, str) else data
    frame = read_export(data, bank, ReadOptions(**options)).frame
    return {row[0]: list(row[1:]) for row in frame["person", *(i.id for i in bank.items)].rows()}


def item_result(item, score, maximum=1, answer="A", status="final", time="10:00:00"):
    outcomes = "".join(
        f'<outcomeVariable identifier="{name}"><value>{value}</value></outcomeVariable>'
        for name, value in (("SCORE", score), ("MAXSCORE", maximum))
        if value is not None
    )
    return (
        f'<itemResult identifier="{item}" datestamp="2021-03-01T{time}" sessionStatus="{status}">'
        f'{outcomes}<responseVariable identifier="RESPONSE"><candidateResponse>'
        f"<value>{answer}</value></candidateResponse></responseVariable></itemResult>"
    )


def qti_result(person, *results, version="2p1"):
    context = f'<context sourcedId="{person}"/>' if person else "<context/>"
    namespace = f"http://www.imsglobal.org/xsd/imsqti_result_v{version}"
    return f'<assessmentResult xmlns="{namespace}">{context}{"".join(results)}</assessmentResult>'


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return file.getvalue()
