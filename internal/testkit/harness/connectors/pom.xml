<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the jars with which Hadoop reaches gs:// and wasb://. setup.sh copies exactly these. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>paimonfs</groupId>
  <artifactId>connectors-harness</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <configuration>
          <outputDirectory>${jars}</outputDirectory>
          <artifactItems>
            <artifactItem><groupId>com.google.cloud.bigdataoss</groupId><artifactId>gcs-connector</artifactId><version>3.0.4</version><classifier>shaded</classifier></artifactItem>
            <artifactItem><groupId>org.apache.hadoop</groupId><artifactId>hadoop-azure</artifactId><version>3.4.1</version></artifactItem>
            <artifactItem><groupId>com.microsoft.azure</groupId><artifactId>azure-storage</artifactId><version>7.0.1</version></artifactItem>
            <artifactItem><groupId>org.apache.hadoop.thirdparty</groupId><artifactId>hadoop-shaded-guava</artifactId><version>1.3.0</version></artifactItem>
            <artifactItem><groupId>org.apache.commons</groupId><artifactId>commons-lang3</artifactId><version>3.12.0</version></artifactItem>
            <artifactItem><groupId>org.eclipse.jetty</groupId><artifactId>jetty-util</artifactId><version>9.4.53.v20231009</version></artifactItem>
            <artifactItem><groupId>org.eclipse.jetty</groupId><artifactId>jetty-util-ajax</artifactId><version>9.4.53.v20231009</version></artifactItem>
            <artifactItem><groupId>com.fasterxml.jackson.core</groupId><artifactId>jackson-core</artifactId><version>2.12.7</version></artifactItem>
            <artifactItem><groupId>com.fasterxml.jackson.core</groupId><artifactId>jackson-databind</artifactId><version>2.12.7.1</version></artifactItem>
            <artifactItem><groupId>com.fasterxml.jackson.core</groupId><artifactId>jackson-annotations</artifactId><version>2.12.7</version></artifactItem>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
