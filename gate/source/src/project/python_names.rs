//! Python's own modules, and the packages whose name is not that of their import.

use tallygate_core::evidence::Ecosystem::Python;
use tallygate_core::evidence::Package;
use tallygate_core::text::among;

use crate::package_in;

/// Of Python 3.8 to 3.14. Names that start with an underscore are taken for private ones.
const STANDARD: &str = "abc aifc annotationlib antigravity argparse array ast asynchat asyncio \
    asyncore atexit audioop base64 bdb binascii binhex bisect builtins bz2 cProfile calendar cgi \
    cgitb chunk cmath cmd code codecs codeop collections colorsys compileall compression concurrent \
    configparser contextlib contextvars copy copyreg crypt csv ctypes curses dataclasses datetime \
    dbm decimal difflib dis distutils doctest email encodings ensurepip enum errno faulthandler \
    fcntl filecmp fileinput fnmatch fractions ftplib functools gc genericpath getopt getpass \
    gettext glob graphlib grp gzip hashlib heapq hmac html http idlelib imaplib imghdr imp \
    importlib inspect io ipaddress itertools json keyword lib2to3 linecache locale logging lzma \
    mailbox mailcap marshal math mimetypes mmap modulefinder msilib msvcrt multiprocessing netrc \
    nis nntplib nt ntpath nturl2path numbers opcode operator optparse os ossaudiodev pathlib pdb \
    pickle pickletools pipes pkgutil platform plistlib poplib posix posixpath pprint profile pstats \
    pty pwd py_compile pyclbr pydoc pydoc_data pyexpat queue quopri random re readline reprlib \
    resource rlcompleter runpy sched secrets select selectors shelve shlex shutil signal site smtpd \
    smtplib sndhdr socket socketserver spwd sqlite3 sre_compile sre_constants sre_parse ssl stat \
    statistics string stringprep struct subprocess sunau symtable sys sysconfig syslog tabnanny \
    tarfile telnetlib tempfile termios test textwrap this threading time timeit tkinter token \
    tokenize tomllib trace traceback tracemalloc tty turtle turtledemo types typing unicodedata \
    unittest urllib uu uuid venv warnings wave weakref webbrowser winreg winsound wsgiref xdrlib \
    xml xmlrpc zipapp zipfile zipimport zlib zoneinfo";

/// `import=package`, with the usual package first where several provide the import.
const RENAMED: &str = "yaml=PyYAML PIL=Pillow bs4=beautifulsoup4 sklearn=scikit-learn \
    cv2=opencv-python,opencv-python-headless,opencv-contrib-python,opencv-contrib-python-headless \
    skimage=scikit-image dateutil=python-dateutil dotenv=python-dotenv jwt=PyJWT jose=python-jose \
    attr=attrs Crypto=pycryptodome Cryptodome=pycryptodomex OpenSSL=pyOpenSSL nacl=PyNaCl \
    serial=pyserial usb=pyusb zmq=pyzmq git=GitPython github=PyGithub gitlab=python-gitlab \
    docx=python-docx pptx=python-pptx magic=python-magic multipart=python-multipart \
    slugify=python-slugify MySQLdb=mysqlclient psycopg2=psycopg2,psycopg2-binary fitz=PyMuPDF \
    bson=pymongo gridfs=pymongo grpc=grpcio grpc_tools=grpcio-tools dns=dnspython \
    socks=PySocks websocket=websocket-client socketio=python-socketio engineio=python-engineio \
    rest_framework=djangorestframework corsheaders=django-cors-headers environ=django-environ \
    django_filters=django-filter rest_framework_simplejwt=djangorestframework-simplejwt \
    pkg_resources=setuptools mpl_toolkits=matplotlib pylab=matplotlib wx=wxPython gi=PyGObject \
    OpenGL=PyOpenGL win32api=pywin32 win32com=pywin32 win32con=pywin32 pythoncom=pywin32 \
    telegram=python-telegram-bot discord=discord.py kafka=kafka-python ldap=python-ldap \
    memcache=python-memcached faiss=faiss-cpu,faiss-gpu whisper=openai-whisper Bio=biopython \
    umap=umap-learn imblearn=imbalanced-learn factory=factory-boy argon2=argon2-cffi \
    decouple=python-decouple markdown_it=markdown-it-py pdfminer=pdfminer.six hydra=hydra-core \
    airflow=apache-airflow aws_cdk=aws-cdk-lib botocore=botocore,boto3 paho=paho-mqtt \
    googleapiclient=google-api-python-client google.protobuf=protobuf google.oauth2=google-auth \
    google.generativeai=google-generativeai mysql=mysql-connector-python \
    snowflake.connector=snowflake-connector-python opentelemetry=opentelemetry-api,opentelemetry-sdk \
    cassandra=cassandra-driver pythonjsonlogger=python-json-logger speech_recognition=SpeechRecognition";

/// Top folders that many packages share. The package is named after two or three parts.
const NAMESPACES: &str =
    "google azure zope ruamel jaraco backports sphinxcontrib snowflake databricks";

pub(super) fn is_standard(top: &str) -> bool {
    top.starts_with('_') || among(STANDARD, top)
}

pub(super) fn is_namespace(top: &str) -> bool {
    among(NAMESPACES, top)
}

/// The package that provides a dotted module.
pub(super) fn package_of(module: &str) -> Option<Package> {
    let parts: Vec<&str> = module.split('.').collect();
    let provides = |import: &str| {
        module.strip_prefix(import).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let mut renamed = RENAMED.split(' ').filter_map(|row| row.split_once('='));
    let mut names: Vec<String> = match renamed.find(|(import, _)| provides(import)) {
        Some((_, packages)) => packages.split(',').map(str::to_owned).collect(),
        None if is_namespace(parts[0]) && parts.len() > 1 => {
            let is_group = among("cloud storage mgmt ai keyvault data monitor search", parts[1]);
            let likeliest_first = if is_group { [3, 4, 2] } else { [2, 3, 4] };
            likeliest_first
                .into_iter()
                .filter_map(|count| Some(parts.get(..count)?.join("-")))
                .collect()
        }
        None => vec![parts[0].to_owned()],
    };
    names.retain(|name| package_in(Python, name).is_some_and(|package| package.name == *name));
    let mut names = names.into_iter();
    let mut package = Package::new(Python, names.next()?);
    package.or.extend(names);
    Some(package)
}

/// The folded names that a package with this import often has. Good for finding one that is declared.
pub(super) fn usual_names(top: &str) -> impl Iterator<Item = String> {
    let forms = "* python-* py* py-* *-python *-py *py *-binary *-sdk *-client django-*";
    forms.split(' ').map(move |form| Python.fold(&form.replace('*', top)))
}
